# No installed file names the prefix, so the tree works wherever it is put.

install(TARGETS verbena)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/tools/verbena-steer TYPE BIN)
install(TARGETS verbena_shared verbena_static EXPORT Verbena
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/adapter/include/verbena.h TYPE INCLUDE)

install(EXPORT Verbena NAMESPACE Verbena:: FILE VerbenaConfig.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Verbena)
write_basic_package_version_file(VerbenaConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/VerbenaConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Verbena)

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_dependencies " -l" static_flags)
configure_file(verbena.pc.in verbena.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/verbena.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/lab DESTINATION ${CMAKE_INSTALL_DATADIR}/verbena
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE PATTERN .mypy_cache EXCLUDE)
file(RELATIVE_PATH data_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR})
configure_file(verbena-lab.in verbena-lab @ONLY)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/verbena-lab TYPE BIN)

install(FILES verbena.1 verbena-lab.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/config/systemd/ DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME verbena.conf)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/config/examples/ ${PROJECT_SOURCE_DIR}/examples/
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples USE_SOURCE_PERMISSIONS)
