qref_tests(nnapi)
if(NOT QREF_WITH_PROTOBUF)
  set_source_files_properties(text_form_test.cc PROPERTIES HEADER_FILE_ONLY ON)
endif()

add_subdirectory(${qref_SOURCE_DIR}/examples/nnapi_driver example)
target_compile_options(nnapi_driver PRIVATE -fno-exceptions)  # The public headers must not need them.
add_test(NAME nnapi_driver_example COMMAND nnapi_driver)
