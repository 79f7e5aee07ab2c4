#include "volume/held_file.h"

#include <fcntl.h>

#include "base/text/text.h"

namespace unclone::volume {

Result<std::unique_ptr<HeldFile>> HeldFile::open(std::shared_ptr<Folder> folder,
                                                 const Content& content, const std::string& path) {
  constexpr int kMostTries = 16;
  for (int tries = 0; tries < kMostTries; ++tries) {
    Fd file = TRY(content.read(path));
    const NodeId id = TRY(Node::at(file)).id;
    const Result<void> held = folder->hold(id, TRY(Fd::open(file.proc_path(), O_PATH)));
    // It has just been replaced.
    if (!held && held.error().error_number == ESTALE) continue;
    TRY(held);
    return std::unique_ptr<HeldFile>(new HeldFile(std::move(folder), id, std::move(file)));
  }
  return fail(Fault::busy, "{} keeps being replaced; try again", printable(path));
}

}  // namespace unclone::volume
