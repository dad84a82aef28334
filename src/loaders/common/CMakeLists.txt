qref_component(loaders_common protobuf::libprotobuf)
