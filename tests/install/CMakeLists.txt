# A library built with sanitizers cannot be linked into a plain C program.
if(NOT VERBENA_SANITIZE)
  set(prefix ${PROJECT_BINARY_DIR}/installed)
  add_custom_target(installed ALL VERBATIM
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${prefix}
    COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix} > /dev/null)
  add_dependencies(installed verbena verbena_shared verbena_static)
  add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-tree ${prefix})
  add_test(NAME lab_setup COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/lab_setup_test.py)
endif()
