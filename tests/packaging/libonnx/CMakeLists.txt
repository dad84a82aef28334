cmake_minimum_required(VERSION 3.25)
project(beside_libonnx LANGUAGES CXX)

find_package(Protobuf REQUIRED)
find_package(qref REQUIRED)

add_executable(beside_libonnx main.cc)
target_compile_definitions(beside_libonnx PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
target_link_libraries(beside_libonnx PRIVATE qref::qref onnx onnx_proto protobuf::libprotobuf)

enable_testing()
add_test(NAME beside_libonnx COMMAND beside_libonnx)
