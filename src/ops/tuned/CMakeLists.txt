qref_component(tuned)
