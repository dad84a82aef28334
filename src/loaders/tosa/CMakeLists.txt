qref_component(tosa)
foreach(schema IN ITEMS graph operators_0 operators_1)
  qref_embed(qref_tosa ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.fbs)
endforeach()
