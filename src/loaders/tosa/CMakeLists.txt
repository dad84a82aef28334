# The package's name has had three spellings. A parent project may have made the target itself.
if(NOT TARGET flatbuffers::flatbuffers_shared AND NOT TARGET flatbuffers::flatbuffers AND NOT TARGET flatbuffers)
  find_package(FlatBuffers REQUIRED CONFIG NAMES flatbuffers FlatBuffers Flatbuffers GLOBAL)
endif()

# The shared library comes first, because a distribution's static one may not be position-independent.
foreach(candidate IN ITEMS flatbuffers::flatbuffers_shared flatbuffers::flatbuffers flatbuffers)
  if(TARGET ${candidate})
    qref_component(tosa ${candidate})
    break()
  endif()
endforeach()

# Each schema is built in as a string literal.
foreach(schema IN ITEMS graph operators_0 operators_1)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema}.fbs)
  file(READ ${schema}.fbs source)
  file(CONFIGURE OUTPUT generated/${schema}.fbs.inc CONTENT "R\"fbs(@source@)fbs\"\n" @ONLY)
endforeach()
target_include_directories(qref_tosa PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
