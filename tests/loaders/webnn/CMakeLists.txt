qref_tests(webnn)
