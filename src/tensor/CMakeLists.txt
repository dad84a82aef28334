qref_component(tensor Eigen3::Eigen)
