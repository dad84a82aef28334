# A project that embeds qref may add this folder too, to check its own build: run qref_hashes --check.
add_library(qref_workloads OBJECT
  direct_calls.cc nnapi_models.cc onnx_models.cc tflite_models.cc tosa_models.cc workloads.cc)
target_compile_features(qref_workloads PUBLIC cxx_std_20)
target_compile_options(qref_workloads PUBLIC -fexceptions -O0)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
set_source_files_properties(workloads.cc PROPERTIES COMPILE_DEFINITIONS QREF_SOURCE_DIR="${root}")

add_executable(qref_hashes main.cc)
target_link_libraries(qref_hashes PRIVATE qref_workloads qref::qref)
target_include_directories(qref_workloads PRIVATE $<TARGET_PROPERTY:qref::qref,INTERFACE_INCLUDE_DIRECTORIES>)
