# How qref's own code is compiled.

# Gives a target qref's language level, warnings and floating-point rules, whatever a parent project chose.
function(qref_compile_options target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE
    -fno-fast-math -ffp-contract=off -fexceptions -frtti
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${QREF_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# qref_component(NAME [LIBRARIES...]) compiles the sources in the current folder as the object library qref_NAME,
# which becomes part of the library.
function(qref_component name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(qref_${name} OBJECT ${sources})
  qref_compile_options(qref_${name})
  target_include_directories(qref_${name} PRIVATE ${qref_SOURCE_DIR}/include ${qref_SOURCE_DIR}/src)
  target_link_libraries(qref_${name} PRIVATE fmt::fmt ${ARGN})
  target_sources(qref PRIVATE $<TARGET_OBJECTS:qref_${name}>)
  target_link_libraries(qref PRIVATE fmt::fmt ${ARGN})
endfunction()

# Compiles a schema into a component. protobuf knows it as "qref/NAME.proto", so that it cannot collide with a host's;
# include it as "qref/NAME.pb.h".
function(qref_add_proto target name)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  add_custom_command(
    OUTPUT ${out}/qref/${name}.pb.cc ${out}/qref/${name}.pb.h
    COMMAND protobuf::protoc --proto_path=qref=${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${out} qref/${name}.proto
    DEPENDS ${name}.proto)
  target_sources(${target} PRIVATE ${out}/qref/${name}.pb.cc)
  target_include_directories(${target} SYSTEM PRIVATE ${out})
  set_source_files_properties(${out}/qref/${name}.pb.cc PROPERTIES COMPILE_OPTIONS -w)
endfunction()
