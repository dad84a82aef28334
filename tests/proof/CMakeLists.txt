qref_find_library(mpfr mpfr.h)

add_executable(elementary_tests elementary_test.cc elementary_kernels_test.cc ../ops/tuned/trial.cc)
qref_compile_options(elementary_tests)
set_target_properties(elementary_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${qref_BINARY_DIR}/tests)
target_link_libraries(elementary_tests PRIVATE qref_test_support qref::mpfr)
add_test(NAME elementary COMMAND elementary_tests)

add_executable(gelu_proof gelu_proof.cc gelu_oracle.cc)
qref_compile_options(gelu_proof)
set_target_properties(gelu_proof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${qref_BINARY_DIR}/tests)
target_include_directories(gelu_proof PRIVATE ${qref_SOURCE_DIR}/src)
target_link_libraries(gelu_proof PRIVATE qref_static fmt::fmt qref::mpfr)
add_test(NAME gelu_proof COMMAND gelu_proof --share 512 --seed 1)
