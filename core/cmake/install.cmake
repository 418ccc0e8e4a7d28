include(CMakePackageConfigHelpers)

if(SKBUILD)
  install(TARGETS lb25519)
  return()
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lb25519)
install(TARGETS lb25519 lb25519_static EXPORT lb25519)
install(FILES include/lb25519.h TYPE INCLUDE)
install(EXPORT lb25519 NAMESPACE lb25519:: FILE lb25519-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(lb25519-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/lb25519-config-version.cmake DESTINATION ${package_folder})

# Relative paths, so that `cmake --install --prefix` and moved trees work.
file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH prefix_to_includes ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/lb25519.pc.in lb25519.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lb25519.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
