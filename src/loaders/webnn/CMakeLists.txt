qref_component(webnn protobuf::libprotobuf)
