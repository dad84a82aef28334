# All that building the library needs.
macro(qref_find_package)
  find_package(${ARGV} REQUIRED)
endmacro()
macro(qref_missing reason)
  message(FATAL_ERROR "${reason}")
endmacro()
include(${CMAKE_CURRENT_LIST_DIR}/LinkedLibraries.cmake)

if(QREF_WITH_FARMHASH AND NOT TARGET qref::farmhash)
  message(STATUS "Building qref without FarmHash: NNAPI's LSH_PROJECTION is unsupported")
  set(QREF_WITH_FARMHASH OFF)
endif()

# These are only headers.
if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 REQUIRED NO_MODULE)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json REQUIRED)
endif()
find_path(QREF_GEMMLOWP_INCLUDE_DIR gemmlowp/fixedpoint/fixedpoint.h REQUIRED)
