# What `cmake --install` installs and `cpack` packs: the headers, a CMake package, a pkg-config file and
# the printers for gdb.
# None of it names a path of this machine, so the result can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/pleat)

install(DIRECTORY include/pleat TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/pleat)
install(FILES debugger/pleat_printers.py DESTINATION ${CMAKE_INSTALL_DATADIR}/pleat)

install(TARGETS pleat EXPORT pleat INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT pleat NAMESPACE pleat:: FILE pleat-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(pleat-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/pleat-config.cmake ${PROJECT_BINARY_DIR}/pleat-config-version.cmake cmake/dependencies.cmake
              cmake/precompiled.cmake cmake/precompiled.cpp cmake/cuda.cmake cmake/cuda.cpp cmake/dispatch.cmake
        DESTINATION ${package_dir})
install(DIRECTORY cmake/dispatch DESTINATION ${package_dir})

file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/pleat.pc.in pleat.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pleat.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME pleat-${PROJECT_VERSION})
  include(CPack)
endif()
