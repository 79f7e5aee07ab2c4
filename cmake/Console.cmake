# Bundles the web console into ${CMAKE_BINARY_DIR}/console.tar.
find_program(NPM npm REQUIRED)
set(console ${CMAKE_SOURCE_DIR}/console)
file(GLOB console_setup CONFIGURE_DEPENDS ${console}/*.html ${console}/*.json ${console}/*.ts)
file(GLOB_RECURSE console_sources CONFIGURE_DEPENDS ${console}/src/* ${console}/public/*)

# Every build folder uses this one installation.
add_custom_command(
  OUTPUT ${CMAKE_BINARY_DIR}/console.installed
  COMMAND sh -c "cmp -s package-lock.json node_modules/wanted || ('${NPM}' ci --silent --ignore-scripts && cp package-lock.json node_modules/wanted)"
  COMMAND ${CMAKE_COMMAND} -E touch ${CMAKE_BINARY_DIR}/console.installed
  WORKING_DIRECTORY ${console}
  DEPENDS ${console}/package-lock.json
  VERBATIM)
add_custom_command(
  OUTPUT ${CMAKE_BINARY_DIR}/console.tar
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${CMAKE_BINARY_DIR}/console
  COMMAND ${NPM} run --silent build -- --outDir ${CMAKE_BINARY_DIR}/console
  COMMAND tar --create --file=${CMAKE_BINARY_DIR}/console.tar --mtime=@0 --owner=0 --group=0
          --numeric-owner --mode=644 --sort=name "--transform=s,^\\./,,"
          --directory=${CMAKE_BINARY_DIR}/console .
  WORKING_DIRECTORY ${console}
  DEPENDS ${CMAKE_BINARY_DIR}/console.installed ${console_setup} ${console_sources}
  VERBATIM)
