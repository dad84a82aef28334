qref_component(nnapi)

if(QREF_WITH_PROTOBUF)
  target_link_libraries(qref_nnapi PRIVATE protobuf::libprotobuf)
  qref_add_proto(qref_nnapi nnapi)
else()
  qref_omit(text.cc)
endif()

if(QREF_WITH_FARMHASH)
  target_link_libraries(qref_nnapi PRIVATE qref::farmhash)
  set_source_files_properties(hashing.cc PROPERTIES COMPILE_DEFINITIONS QREF_HAS_FARMHASH)
endif()
