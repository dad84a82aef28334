find_package(hwy REQUIRED)
qref_component(tuned hwy::hwy Eigen3::Eigen)
target_compile_options(qref_tuned PRIVATE -ftree-vectorize)  # For the loops that are too simple to write by hand.
