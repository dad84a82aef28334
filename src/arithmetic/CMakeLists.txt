qref_component(arithmetic)
