// Moving whole files between the host and a guest, as the guest's root.
#pragma once

#include "image/recipe_files.h"
#include "vm/guest.h"

namespace unclone::vm {

Result<void> put_bytes(const Guest& guest, const Path& to, std::string_view content, mode_t mode);
/// Modes are kept, and links stay links.
Result<void> put_entries(const Guest& guest, std::span<const image::TreeEntry> entries);
Result<std::string> get_bytes(const Guest& guest, const Path& from, std::size_t limit);

}  // namespace unclone::vm
