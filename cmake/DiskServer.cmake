# The server of a VM's disk, which the program embeds. It is static and has no sanitizer, so it is
# built from sources of its own rather than from the folders' libraries.
set(sources base/io/extents base/io/fd base/io/sparse base/io/wait base/result
            base/text/text base/text/unicode delta/block_map delta/block_set stream/message
            disk/server/main disk/server/overlay disk/server/requests disk/server/top
            disk/server/workers)
list(TRANSFORM sources REPLACE ".+" "src/\\0.cpp")
add_executable(unclone-disk ${sources})
target_include_directories(unclone-disk PRIVATE src)
target_link_libraries(unclone-disk tl::expected fmt::fmt-header-only Threads::Threads)
target_compile_options(unclone-disk PRIVATE -ffunction-sections -fdata-sections)
target_link_options(unclone-disk PRIVATE -static -s LINKER:--gc-sections)
