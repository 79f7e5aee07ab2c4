# A folder uses only those above it.
add_folder(base base USES tl::expected fmt::fmt Threads::Threads Boost::headers
           LINKS OpenSSL::Crypto tomlplusplus::tomlplusplus)
add_folder(wire wire USES base)
add_folder(vmm vmm USES wire nlohmann_json::nlohmann_json LINKS PkgConfig::seccomp)
add_folder(image image USES vmm LINKS LibArchive::LibArchive)
add_folder(store store USES wire LINKS OpenSSL::Crypto PkgConfig::zstd)
add_folder(catalog catalog USES image LINKS SQLite::SQLite3)
add_folder(sandbox sandbox USES catalog store LINKS OpenSSL::Crypto)
add_folder(service service USES sandbox LINKS PkgConfig::prometheus)
add_folder(audit audit USES sandbox)
add_folder(bench bench USES service)
add_folder(api api USES service LINKS OpenSSL::SSL spdlog::spdlog)
add_folder(cli cli USES api audit bench LINKS CLI11::CLI11 CURL::libcurl)

embed(image agent ${CMAKE_BINARY_DIR}/unclone-agent unclone-agent)
embed(image native_probes ${CMAKE_BINARY_DIR}/unclone-probes unclone-probes)
embed(image python_probes ${CMAKE_SOURCE_DIR}/guest/probes/probes.py)
embed(image node_probes ${CMAKE_SOURCE_DIR}/guest/probes/probes.js)
embed(api openapi ${CMAKE_SOURCE_DIR}/docs/openapi.json)

target_compile_definitions(api PUBLIC UNCLONE_VERSION="${PROJECT_VERSION}")
add_executable(unclone cli/main.cpp)
target_link_libraries(unclone cli)
