// The boot ID of a guest's kernel, which Linux gives no way to set. It is a static variable of 16
// bytes, so the host finds it once, at the boot, and overwrites it in each new machine.
//
// The guest says where to look and what for. If it lies, it gets 16 random bytes written to a place
// in its own memory.
#pragma once

#include "vm/guest.h"

namespace unclone::vm {

/// Its offset in the memory of a guest that has just booted: the one place among the kernel's
/// static variables that holds the 122 random bits which /proc shows.
Result<std::uint64_t> find_boot_id(const Guest& guest, const vmm::Vmm& backend);

/// The workload must not be running. The agent's renewal then checks that the kernel shows `id`.
Result<void> replace_boot_id(const Guest& guest, std::string_view id);

/// The physical addresses of the kernel's static variables, from the text of /proc/iomem.
Result<Extent> parse_kernel_bss(std::string_view iomem);
/// Its 16 bytes.
Result<std::string> parse_uuid(std::string_view text);

}  // namespace unclone::vm
