qref_component(runtime Eigen3::Eigen Threads::Threads)
