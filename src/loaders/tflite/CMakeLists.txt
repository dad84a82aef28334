qref_component(tflite ${QREF_FLATBUFFERS})
foreach(schema IN ITEMS model options)
  qref_embed(qref_tflite ${CMAKE_CURRENT_SOURCE_DIR}/file/${schema}.fbs)
endforeach()
