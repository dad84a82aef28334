qref_tests(recipes)
