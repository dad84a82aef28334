find_package(Catch2 REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(qref_test_support STATIC ${support_sources})
qref_compile_options(qref_test_support)
target_include_directories(qref_test_support PUBLIC . ${qref_SOURCE_DIR}/src)
target_compile_definitions(qref_test_support PRIVATE QREF_TESTDATA="${qref_SOURCE_DIR}/testdata")
target_compile_options(qref_test_support PUBLIC -O0)  # Tests compile three times as fast, and the library does the work.
target_link_libraries(qref_test_support PUBLIC qref::qref Catch2::Catch2 fmt::fmt)

# qref_tests(NAME [LIBRARIES...]) makes the program NAME_tests of the current folder's sources.
function(qref_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_tests ${sources})
  qref_compile_options(${name}_tests)
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${qref_BINARY_DIR}/tests)
  target_link_libraries(${name}_tests PRIVATE qref_test_support ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

# The folders mirror src/.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM lists ${CMAKE_CURRENT_LIST_FILE})
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
