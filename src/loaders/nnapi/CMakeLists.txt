qref_component(nnapi)
