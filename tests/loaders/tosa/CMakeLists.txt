qref_tests(tosa)
