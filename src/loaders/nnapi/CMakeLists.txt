qref_component(nnapi protobuf::libprotobuf)
qref_add_proto(qref_nnapi nnapi)
