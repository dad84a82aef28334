qref_tests(fuzz)
target_compile_definitions(fuzz_tests PRIVATE QREF_FUZZ_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")

# Without libFuzzer the driver is still compiled, so that it is linted and cannot go stale.
option(QREF_BUILD_FUZZERS "Link the fuzzer, which needs clang's libFuzzer" OFF)
add_library(fuzz_driver OBJECT driver/main.cc driver/mutate.cc)
qref_compile_options(fuzz_driver)
target_include_directories(fuzz_driver PRIVATE .. ${qref_SOURCE_DIR}/include)

if(QREF_BUILD_FUZZERS)
  target_compile_options(fuzz_driver PRIVATE -fno-sanitize=fuzzer-no-link)  # Its own branches are not worth finding.
  add_executable(fuzzer description.cc graph.cc model.cc targets.cc tensors.cc ../support/seeds.cc)
  qref_compile_options(fuzzer)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${qref_BINARY_DIR}/tests)
  target_include_directories(fuzzer PRIVATE .. ${qref_SOURCE_DIR}/src)
  target_link_libraries(fuzzer PRIVATE fuzz_driver qref_static fmt::fmt -fsanitize=fuzzer)
endif()
