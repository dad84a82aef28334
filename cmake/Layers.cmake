# Makes the target qref check who includes whom, whenever a source has changed.
file(GLOB_RECURSE qref_layered_files CONFIGURE_DEPENDS src/*.cc src/*.h include/*.h)
add_custom_command(
  OUTPUT layers.checked
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_LIST_DIR}/CheckLayers.cmake
  COMMAND ${CMAKE_COMMAND} -E touch layers.checked
  DEPENDS ${qref_layered_files} ${CMAKE_CURRENT_LIST_DIR}/CheckLayers.cmake
  COMMENT "Checking the layers of src/"
  VERBATIM)
add_custom_target(qref_layers DEPENDS layers.checked)
add_dependencies(qref qref_layers)
