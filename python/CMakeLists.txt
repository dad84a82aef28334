find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
set(PYBIND11_NOPYTHON ON)  # Only its headers are wanted.
find_package(pybind11 3 REQUIRED CONFIG HINTS ${Python_SITELIB})

Python_add_library(qref_python MODULE WITH_SOABI binding/module.cc)
qref_compile_options(qref_python)
set_target_properties(qref_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/qref)
target_compile_definitions(qref_python PRIVATE QREF_VERSION="${qref_VERSION}")
target_compile_options(qref_python PRIVATE -Og)  # It is mostly pybind11's templates, which are slow to optimize.
target_link_libraries(qref_python PRIVATE qref::qref pybind11::pybind11_headers)

# Other modules in the process have their own protobuf, FlatBuffers and Eigen. This one exports its entry point alone.
if(NOT APPLE)
  target_link_options(qref_python PRIVATE
    -fno-fast-math LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/binding/exports.map)
endif()

if(SKBUILD)
  install(TARGETS qref_python DESTINATION qref COMPONENT python)
  install(TARGETS qref_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
else()
  # With this build folder on PYTHONPATH, the package can be imported as it stands.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/qref)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} qref/*.py qref/*.pyi qref/py.typed)
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
endif()
