qref_component(tosa)
