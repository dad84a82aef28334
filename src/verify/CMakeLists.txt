find_package(nlohmann_json REQUIRED)
qref_component(verify nlohmann_json::nlohmann_json)
