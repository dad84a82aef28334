qref_component(tuned ${QREF_HIGHWAY} Eigen3::Eigen)
target_compile_options(qref_tuned PRIVATE -ftree-vectorize)  # For the loops that are too simple to write by hand.
