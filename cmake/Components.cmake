# How qref's own code is compiled.

# Gives a target qref's language level, warnings and floating-point rules, whatever a parent project chose.
function(qref_compile_options target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF INTERPROCEDURAL_OPTIMIZATION OFF)
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fexceptions -frtti)
  # GCC 12's vectorizer has miscompiled a plain loop at -O3. Only the twins use it, and tests hold those to the rest.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-tree-vectorize>)
  if(NOT fmt_VERSION OR fmt_VERSION VERSION_GREATER_EQUAL 12)
    target_compile_definitions(${target} PRIVATE FMT_DEPRECATED_HEAVY_CORE)  # Keeps fmt::format in fmt/core.h.
  endif()
  if(PROJECT_IS_TOP_LEVEL)
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${QREF_WARNINGS_AS_ERRORS}>:-Werror>)
  else()
    target_compile_options(${target} PRIVATE -w)  # The parent's warnings, and its -Werror, are for its own code.
  endif()

  # Unoptimized code calls std::isnan and its like out of line. The linker keeps one copy of each for the whole program,
  # and that may be the parent's, compiled with -ffast-math.
  if(NOT QREF_UNOPTIMIZED_DEBUG)
    target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:>,$<CONFIG:Debug>>:-O2>)
  endif()
endfunction()

# qref_component(NAME [LIBRARIES...]) compiles the sources in the current folder as the object library qref_NAME,
# which becomes part of the library. So are those of each subfolder that has no CMakeLists.txt of its own.
# One of LIBRARIES that is more than headers must be in QREF_LINKED_LIBRARIES.
function(qref_component name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc */*.cc)
  file(GLOB own_lists */CMakeLists.txt)
  foreach(own_list IN LISTS own_lists)
    cmake_path(REPLACE_FILENAME own_list *.cc)
    file(GLOB theirs ${own_list})
    list(REMOVE_ITEM sources ${theirs})
  endforeach()
  add_library(qref_${name} OBJECT ${sources})
  qref_compile_options(qref_${name})
  target_include_directories(qref_${name} PRIVATE ${qref_SOURCE_DIR}/include ${qref_SOURCE_DIR}/src)
  target_link_libraries(qref_${name} PRIVATE fmt::fmt ${ARGN})
  set_property(GLOBAL APPEND PROPERTY QREF_OBJECTS $<TARGET_OBJECTS:qref_${name}>)
endfunction()

# Leaves these sources of the current folder out of the build.
function(qref_omit)
  set_source_files_properties(${ARGN} PROPERTIES HEADER_FILE_ONLY ON)
endfunction()

# qref_library(TARGET [STATIC|SHARED]) links all the components.
function(qref_library target)
  get_property(objects GLOBAL PROPERTY QREF_OBJECTS)
  add_library(${target} ${ARGN} ${objects})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${qref_SOURCE_DIR}/include>)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_link_libraries(${target} PRIVATE ${QREF_LINKED_LIBRARIES})
  set_target_properties(${target} PROPERTIES
    VERSION ${qref_VERSION} SOVERSION ${qref_VERSION_MAJOR}.${qref_VERSION_MINOR})
  if(NOT APPLE)
    # Without -fno-fast-math, loading the shared library could turn on flush-to-zero for the whole process.
    set(exports ${qref_SOURCE_DIR}/cmake/exports.map)
    target_link_options(${target} PRIVATE -fno-fast-math LINKER:--version-script=${exports})
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
  endif()
endfunction()

# Builds a file into a component, which gets its bytes by including "NAME.inc", where NAME is the file's.
function(qref_embed target file)
  cmake_path(GET file FILENAME name)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  set(script ${qref_SOURCE_DIR}/cmake/StringLiteral.cmake)
  add_custom_command(
    OUTPUT ${out}/${name}.inc
    COMMAND ${CMAKE_COMMAND} -DIN=${file} -DOUT=${out}/${name}.inc -P ${script}
    DEPENDS ${file} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${out}/${name}.inc)
  target_include_directories(${target} PRIVATE ${out})
endfunction()

# Compiles a schema into a component, which includes its classes as "qref/NAME.pb.h" and its FileDescriptorSet as
# "NAME.descriptors.inc".
function(qref_add_proto target name)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  add_custom_command(
    OUTPUT ${out}/qref/${name}.pb.cc ${out}/qref/${name}.pb.h ${out}/${name}.descriptors
    COMMAND protobuf::protoc --proto_path=qref=${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${out}
            --descriptor_set_out=${out}/${name}.descriptors qref/${name}.proto
    DEPENDS ${name}.proto)
  qref_embed(${target} ${out}/${name}.descriptors)
  target_sources(${target} PRIVATE ${out}/qref/${name}.pb.cc)
  target_include_directories(${target} SYSTEM PRIVATE ${out})
  set_source_files_properties(${out}/qref/${name}.pb.cc PROPERTIES COMPILE_OPTIONS -w)
endfunction()
