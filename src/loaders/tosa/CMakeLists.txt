qref_component(tosa ${QREF_FLATBUFFERS})

# Each schema is built in as a string literal.
foreach(schema IN ITEMS graph operators_0 operators_1)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema}.fbs)
  file(READ ${schema}.fbs source)
  file(CONFIGURE OUTPUT generated/${schema}.fbs.inc CONTENT "R\"fbs(@source@)fbs\"\n" @ONLY)
endforeach()
target_include_directories(qref_tosa PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
