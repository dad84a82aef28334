qref_tests(quant)
