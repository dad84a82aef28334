qref_tests(ops)
