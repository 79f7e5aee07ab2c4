#include "disk/delta_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/io/file.h"
#include "delta/block_map.h"

namespace unclone::disk {
namespace {

constexpr const char* kListFile = "list";
constexpr const char* kNextListFile = "list.next";
constexpr std::string_view kListHeading = "UNCLONE disk 1\n";

/// The two folders are on different file systems, or the file has as many links as it can.
bool forbids_link(int error_number) {
  return error_number == EXDEV || error_number == EMLINK || error_number == EPERM;
}

}  // namespace

Result<std::vector<DeltaId>> parse_list(std::string_view text) {
  const Failure damaged = fail(Fault::damaged, "the list of a disk's deltas is damaged");
  if (!text.starts_with(kListHeading) || !text.ends_with('\n')) return damaged;
  std::vector<DeltaId> list;
  for (const std::string_view line : split(text.substr(kListHeading.size()), '\n')) {
    Result<DeltaId> id = DeltaId::parse(line);
    if (!id) return damaged;
    list.push_back(*std::move(id));
  }
  if (list.empty()) return damaged;
  return list;
}

Result<DeltaId> DeltaFolder::make_top(std::uint64_t size) const {
  DeltaId id = DeltaId::random();
  TRY(delta::BlockMap{size}.write(TRY(Fd::open(file_of(id), O_RDWR | O_CREAT | O_EXCL))));
  return id;
}

Result<SharedDelta> DeltaFolder::bring_in(const SharedDelta& delta) const {
  const Path name = file_of(delta->id);
  ::unlink(name.c_str());  // That of an attempt which failed.
  if (delta->path) {
    if (::link(delta->path->c_str(), name.c_str()) == 0) return delta;
    if (!forbids_link(errno)) return fail_errno("link to {}", *delta->path);
  }
  const Fd copy = TRY(Fd::open(name, O_RDWR | O_CREAT | O_EXCL));
  TRY(delta::Stack{{delta}}.for_each_nonzero(std::bind_front(&Fd::write_at, &copy)));
  TRY(delta::BlockMap{delta->size, delta->held}.write(copy));
  return share(delta->id);
}

Result<SharedDelta> DeltaFolder::share(const DeltaId& id) const {
  Result<SharedDelta> linked = delta::Delta::link_to(file_of(id), id, work);
  if (linked || !forbids_link(linked.error().error_number)) return linked;
  return std::make_shared<const delta::Delta>(TRY(read_unsealed(id)));
}

Result<delta::Delta> DeltaFolder::read_unsealed(const DeltaId& id) const {
  Fd file = TRY(Fd::open(file_of(id), O_RDONLY));
  const delta::BlockMap map = TRY(delta::BlockMap::read(file));
  const Extents data = overlap(TRY(data_extents(file)), Extents{{0, map.size}});
  // See server/top.h.
  const auto unmapped = std::make_shared<delta::Delta>(delta::Delta{
      .size = map.size, .held = data, .data = without(data, map.held), .file = std::move(file)});
  Extents written;
  TRY(delta::Stack{{unmapped}}.for_each_nonzero([&](std::uint64_t offset, std::string_view bytes) {
    append_run(written, {offset, bytes.size()});
    return Result<void>();
  }));
  const Extents held = unite(map.held, written);
  return delta::Delta{.id = id,
                      .size = map.size,
                      .held = held,
                      .data = overlap(data, held),
                      .file = std::move(unmapped->file)};
}

Result<std::vector<DeltaId>> DeltaFolder::read_list() const {
  return about(path.native(), parse_list(TRY(read_file(path / kListFile))));
}

Result<void> DeltaFolder::draft_list(std::span<const DeltaId> list) const {
  std::string text(kListHeading);
  for (const DeltaId& id : list) text += id.text + "\n";
  return write_file(path / kNextListFile, text);
}

Result<void> DeltaFolder::publish_list() const {
  TRY(TRY(Fd::open(path, O_RDONLY)).sync());
  return publish(path / kNextListFile, path / kListFile);
}

void DeltaFolder::remove_all_but(std::span<const DeltaId> list) const {
  for (const std::string& name : list_folder(path).value_or(std::vector<std::string>())) {
    const Result<DeltaId> id = DeltaId::parse(name);
    if (id && std::ranges::count(list, *id) == 0) ::unlink(file_of(*id).c_str());
  }
}

}  // namespace unclone::disk
