qref_tests(embedding)
