// Moving whole files between the host and a guest, as the guest's root.
#pragma once

#include "sandbox/guest.h"

namespace unclone::sandbox {

Result<void> put_bytes(const Guest& guest, const Path& to, std::string_view content, mode_t mode);
/// Copies a file, or a folder with all that is in it. Modes are kept, and links inside stay links.
Result<void> put_tree(const Guest& guest, const Path& from, const Path& to);
Result<std::string> get_bytes(const Guest& guest, const Path& from, std::size_t limit);

}  // namespace unclone::sandbox
