# What `cmake --install` installs, and the Debian package that `cpack` makes of it.
include(GNUInstallDirs)

add_custom_command(
  OUTPUT unclone.1
  COMMAND unclone --manual-page > unclone.1
  DEPENDS unclone
  VERBATIM)
add_custom_target(manual-page ALL DEPENDS unclone.1)

install(TARGETS unclone)
install(FILES ${CMAKE_BINARY_DIR}/unclone.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES guest/runtimes/include/unclone.h TYPE INCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(PROGRAMS drivers/e2b drivers/example DESTINATION ${CMAKE_INSTALL_DOCDIR}/drivers)
install(FILES deploy/completion/unclone.bash RENAME unclone
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES deploy/completion/unclone.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

# These two depend on the prefix, which is known only when they are installed. Debian's zsh looks in
# site-functions only below /usr/local.
install(CODE "set(top [[${CMAKE_SOURCE_DIR}]])
              set(unit [[${CMAKE_BINARY_DIR}/unclone.service]])
              set(bin [[${CMAKE_INSTALL_BINDIR}]])")
install(CODE [[
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
  cmake_path(APPEND prefix "${bin}" unclone OUTPUT_VARIABLE program)
  configure_file("${top}/deploy/systemd/unclone.service.in" "${unit}" @ONLY)
  file(INSTALL "${unit}" DESTINATION "${prefix}/lib/systemd/system")
  set(functions site-functions)
  if(prefix STREQUAL /usr AND EXISTS /etc/debian_version)
    set(functions vendor-completions)
  endif()
  file(INSTALL "${top}/deploy/completion/_unclone" DESTINATION "${prefix}/share/zsh/${functions}")
]])

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Unclone maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "microVM sandboxes that start from a snapshot and fork while running")
set(CPACK_PACKAGE_DESCRIPTION "Restoring a snapshot clones a machine, with its IDs, keys, clock and random
generators. Unclone renews those while the workload is still frozen.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, debian-archive-keyring, e2fsprogs, erofs-utils, \
fakechroot, fakeroot, kmod, mmdebstrap, mount, netbase, qemu-system-x86, skopeo, uidmap, xz-utils")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssh-client, openssl, ripgrep, zstd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_SOURCE_DIR}/deploy/debian/postinst
                                       ${CMAKE_SOURCE_DIR}/deploy/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
