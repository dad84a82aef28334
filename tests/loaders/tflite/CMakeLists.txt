qref_tests(tflite)
