add_subdirectory(workloads)
qref_compile_options(qref_workloads)
qref_compile_options(qref_hashes)
set_target_properties(qref_hashes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${qref_BINARY_DIR}/tests)
add_test(NAME hashes COMMAND qref_hashes --check)

# Few machines have a locale with a decimal comma installed, so the tests make their own.
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
file(MAKE_DIRECTORY ${locales})
add_test(NAME make_locale COMMAND localedef -i de_DE -f UTF-8 ${locales}/de_DE)
set_tests_properties(make_locale PROPERTIES FIXTURES_SETUP locale)

qref_tests(same_bits qref_workloads Threads::Threads)
target_compile_definitions(same_bits_tests PRIVATE QREF_LOCALES="${locales}")
set_tests_properties(same_bits PROPERTIES FIXTURES_REQUIRED locale)
