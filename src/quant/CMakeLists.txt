qref_component(quant qref::sleef)
target_include_directories(qref_quant SYSTEM PRIVATE ${QREF_GEMMLOWP_INCLUDE_DIR})
