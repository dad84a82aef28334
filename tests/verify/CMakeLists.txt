qref_tests(verify)
