qref_component(ops)
