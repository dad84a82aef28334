cmake_minimum_required(VERSION 3.25)
project(qref VERSION 0.2.0 DESCRIPTION "Bit-exact reference interpreter for quantized neural networks" LANGUAGES C CXX)

# No option changes a bit of any result. docs/embedding.md describes them.
option(QREF_WITH_PROTOBUF "Read NNAPI text, WebNN and ONNX files, which needs protobuf" ON)
option(QREF_WITH_TOSA "Read TOSA files, which needs FlatBuffers" ON)
option(QREF_WITH_TFLITE "Read TFLite files, which needs FlatBuffers" ON)
option(QREF_WITH_TUNED_KERNELS "Build the tuned kernels, which need Highway" ON)
option(QREF_WITH_FARMHASH "Support NNAPI's LSH_PROJECTION, if FarmHash is installed" ON)
option(QREF_WITH_LIBZIP "Read .npz files, if libzip is installed" ON)
option(QREF_BUILD_COMMAND "Build the qref command, which needs CLI11" ${PROJECT_IS_TOP_LEVEL})
option(QREF_BUILD_TESTS "Build the tests" OFF)
option(QREF_BUILD_PYTHON "Build the Python package, which needs pybind11" OFF)
option(QREF_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(QREF_UNOPTIMIZED_DEBUG "Leave qref unoptimized in a debug build" ${PROJECT_IS_TOP_LEVEL})
option(QREF_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a release build" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)
add_subdirectory(src)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Layers.cmake)
endif()

if(QREF_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(QREF_INSTALL)
  include(cmake/Install.cmake)
endif()

if(QREF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
