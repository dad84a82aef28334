qref_component(runtime Eigen3::Eigen Threads::Threads)
if(NOT QREF_WITH_TUNED_KERNELS)
  qref_omit(fusion.cc tables.cc transposes.cc)
endif()
