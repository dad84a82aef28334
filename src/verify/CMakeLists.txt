qref_component(verify nlohmann_json::nlohmann_json)
