qref_component(quant PkgConfig::QREF_SLEEF)
target_include_directories(qref_quant SYSTEM PRIVATE ${QREF_GEMMLOWP_INCLUDE_DIR})
