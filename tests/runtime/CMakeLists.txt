qref_tests(runtime)

add_executable(quick_start ${qref_SOURCE_DIR}/examples/quick_start/main.cc)
set_target_properties(quick_start PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_link_libraries(quick_start PRIVATE qref::qref)
if(QREF_WITH_PROTOBUF AND QREF_WITH_TOSA)
  add_test(NAME quick_start_example COMMAND quick_start WORKING_DIRECTORY ${qref_SOURCE_DIR})
endif()
