qref_component(graph)
