qref_component(io)
