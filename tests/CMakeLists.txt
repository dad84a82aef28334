find_package(Catch2 REQUIRED)

# The tests reach inside the library, which only its static form allows. Those of its exports need the shared form.
if(BUILD_SHARED_LIBS)
  qref_library(qref_static STATIC)
  add_library(qref_shared ALIAS qref)
else()
  add_library(qref_static ALIAS qref)
  qref_library(qref_shared SHARED)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(qref_test_support STATIC ${support_sources})
qref_compile_options(qref_test_support)
target_include_directories(qref_test_support PUBLIC . ${qref_SOURCE_DIR}/src)
target_compile_definitions(qref_test_support PRIVATE QREF_TESTDATA="${qref_SOURCE_DIR}/testdata")
target_compile_options(qref_test_support PUBLIC -O0)  # Tests compile three times as fast, and the library does the work.
target_link_libraries(qref_test_support PUBLIC qref_static Catch2::Catch2 fmt::fmt)

# A test case that reads a model file is tagged [protobuf], [tosa] or [tflite], unless its folder is left out below.
set(test_filter)
set(left_out "same_bits/workloads|packaging/.+")  # Other folders add these.
if(NOT QREF_WITH_PROTOBUF)
  string(APPEND test_filter "~[protobuf]")
  string(APPEND left_out "|loaders/onnx|loaders/webnn|verify")
endif()
if(NOT QREF_WITH_TOSA)
  string(APPEND test_filter "~[tosa]")
  string(APPEND left_out "|loaders/tosa|verify")
endif()
if(NOT QREF_WITH_TFLITE)
  string(APPEND test_filter "~[tflite]")
  string(APPEND left_out "|loaders/tflite")
endif()
if(NOT QREF_WITH_TUNED_KERNELS)
  string(APPEND left_out "|ops/tuned|proof")
endif()
if(CMAKE_CROSSCOMPILING OR NOT (QREF_BUILD_COMMAND AND QREF_WITH_PROTOBUF AND QREF_WITH_TOSA AND QREF_WITH_TFLITE))
  string(APPEND left_out "|cli|fuzz|packaging")
elseif(NOT QREF_INSTALL)
  string(APPEND left_out "|packaging")
endif()

# The programs that scripts/test-core builds and runs.
add_custom_target(core_tests)
set(not_core fuzz same_bits)  # The first is slow, and the second needs the sources of a locale.

# qref_tests(NAME [LIBRARIES...]) makes the program NAME_tests of the current folder's sources.
function(qref_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_tests ${sources})
  qref_compile_options(${name}_tests)
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${qref_BINARY_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE qref_test_support ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_tests ${test_filter})
  if(NOT name IN_LIST not_core)
    add_dependencies(core_tests ${name}_tests)
    set_tests_properties(${name} PROPERTIES LABELS core)
  endif()
endfunction()

# The folders mirror src/.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(FILTER lists EXCLUDE REGEX "^((${left_out})/)?CMakeLists.txt$")
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
