cmake_minimum_required(VERSION 3.25)
project(unclone VERSION 0.1.0 LANGUAGES C CXX)

option(UNCLONE_TESTS "Build the unit tests and fuzzers (needs clang)" OFF)
set(UNCLONE_SANITIZE "" CACHE STRING "Sanitizers for the host's code, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(Boost 1.81 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(pugixml REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(tl-expected REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(ext2fs REQUIRED IMPORTED_TARGET ext2fs com_err)
pkg_check_modules(fuse REQUIRED IMPORTED_TARGET fuse3)
pkg_check_modules(hyperscan REQUIRED IMPORTED_TARGET libhs)
pkg_check_modules(netlink REQUIRED IMPORTED_TARGET libnl-route-3.0)
pkg_check_modules(nftables REQUIRED IMPORTED_TARGET libnftables)
pkg_check_modules(postgres REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
# Its pkg-config file would ask for the headers of GLib, which its own do not use.
find_library(SLIRP slirp REQUIRED)

include(cmake/Folders.cmake)
include(cmake/Embed.cmake)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    -fstack-protector-strong -ffile-prefix-map=${CMAKE_SOURCE_DIR}/=)
# Warnings are errors with the compilers that CI runs. A newer one's must not stop a user's build.
if(UNCLONE_TESTS OR (CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13))
  add_compile_options(-Werror)
endif()
add_compile_definitions(_GLIBCXX_ASSERTIONS)

# Guests' programs are static, so they are added before any sanitizer is.
add_subdirectory(guest)

if(UNCLONE_SANITIZE)
  add_compile_options(-fsanitize=${UNCLONE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${UNCLONE_SANITIZE})
endif()

add_subdirectory(src)
if(UNCLONE_TESTS)
  add_subdirectory(tests)
else()
  include(cmake/Install.cmake)
endif()
