qref_component(onnx protobuf::libprotobuf)
qref_add_proto(qref_onnx onnx)
