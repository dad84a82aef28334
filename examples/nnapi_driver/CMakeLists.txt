find_path(GEMMLOWP_INCLUDE_DIR gemmlowp/fixedpoint/fixedpoint.h REQUIRED)

add_executable(nnapi_driver main.cc driver.cc)
set_target_properties(nnapi_driver PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_include_directories(nnapi_driver SYSTEM PRIVATE ${GEMMLOWP_INCLUDE_DIR})
target_link_libraries(nnapi_driver PRIVATE qref::qref)
