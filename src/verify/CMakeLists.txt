qref_component(verify)
