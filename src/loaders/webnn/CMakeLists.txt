qref_component(webnn)
