cmake_minimum_required(VERSION 3.25)
project(qref VERSION 0.1.0 DESCRIPTION "Bit-exact reference interpreter for quantized neural networks" LANGUAGES C CXX)

option(QREF_BUILD_TESTS "Build the tests" OFF)
option(QREF_BUILD_PYTHON "Build the Python package, which needs pybind11" OFF)
option(QREF_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a release build" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)
add_subdirectory(src)

if(QREF_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(QREF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
