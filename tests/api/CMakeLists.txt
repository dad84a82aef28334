qref_tests(api)
