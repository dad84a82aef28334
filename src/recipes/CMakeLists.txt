qref_component(recipes)
