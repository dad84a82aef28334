qref_tests(tensor)
