qref_tests(tuned)
