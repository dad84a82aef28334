qref_component(api)
