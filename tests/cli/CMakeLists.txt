# Debian's own interpreter comes first, since it is the one that sees Debian's numpy and pytest.
find_program(QREF_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME cli COMMAND ${QREF_PYTHON} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(cli PROPERTIES ENVIRONMENT QREF=$<TARGET_FILE:qref_cli>)
