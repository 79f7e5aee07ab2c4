# The programs that run inside guests. They are static, so they work in any image.
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-static -s LINKER:--gc-sections)

add_folder(guest_base ../src/base USES tl::expected fmt::fmt-header-only
           ONLY environment.cpp fd.cpp file.cpp random.cpp result.cpp text.cpp)
add_folder(guest_wire ../src/wire USES guest_base Boost::headers)
add_folder(guest_renew renew USES guest_wire)
add_folder(guest_agent agent USES guest_renew)
add_folder(guest_probes probes USES guest_wire Threads::Threads)

add_executable(unclone-agent agent/main.cpp)
target_link_libraries(unclone-agent guest_agent)
add_executable(unclone-probes probes/main.cpp)
target_link_libraries(unclone-probes guest_probes)
