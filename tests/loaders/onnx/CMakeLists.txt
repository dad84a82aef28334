qref_tests(onnx)
