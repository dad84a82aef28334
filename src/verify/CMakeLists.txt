find_package(nlohmann_json REQUIRED)

qref_component(verify)
target_link_libraries(qref_verify PRIVATE nlohmann_json::nlohmann_json)
