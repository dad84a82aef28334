qref_tests(nnapi)

add_subdirectory(${qref_SOURCE_DIR}/examples/nnapi_driver example)
target_compile_options(nnapi_driver PRIVATE -fno-exceptions)  # The public headers must not need them.
add_test(NAME nnapi_driver_example COMMAND nnapi_driver)
