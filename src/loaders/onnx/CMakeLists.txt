qref_component(onnx)
