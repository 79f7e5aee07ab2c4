// The changes that must not be made twice.
#pragma once

#include "volume/folder.h"

namespace unclone::volume {

/// A daemon may die between a change and its answer, and the next is then asked again. So before a
/// change, a number is noted where the next will find it: one by which it can tell whether the
/// change was made. The guest keeps the note, and can fool only itself with it.
struct Intent {
  std::optional<std::uint64_t> earlier;
  std::function<Result<void>(std::uint64_t)> note;
};

/// `make` gives the name to a file.
Result<Node> add_name_once(const Place& place, const Intent& intent,
                           const std::function<Result<Node>()>& make);
/// `take` removes the name, or moves its file to another.
Result<void> take_name_once(const Place& place, const Intent& intent,
                            const std::function<Result<void>()>& take);
Result<void> append_once(Folder& folder, const Fd& file, std::string_view data,
                         const Intent& intent);

}  // namespace unclone::volume
