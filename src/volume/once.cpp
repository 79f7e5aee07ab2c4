#include "volume/once.h"

namespace unclone::volume {

Result<Node> add_name_once(const Place& place, const Intent& intent,
                           const std::function<Result<Node>()>& make) {
  if (Result<Node> there = Node::at(place.parent, place.name)) {
    if (intent.earlier) return there;
    return system_failure(EEXIST, "make a file");
  }
  TRY(intent.note(0));
  return make();
}

Result<void> take_name_once(const Place& place, const Intent& intent,
                            const std::function<Result<void>()>& take) {
  const Result<Node> there = Node::at(place.parent, place.name);
  if (intent.earlier && there.value_or(Node()).id != *intent.earlier) return {};
  if (!there) return Failure(there.error());
  TRY(intent.note(there->id));
  return take();
}

Result<void> append_once(Folder& folder, const Fd& file, std::string_view data,
                         const Intent& intent) {
  std::size_t done = 0;
  if (intent.earlier && *intent.earlier < TRY(file.size())) {
    std::string there(data.size(), '\0');
    there.resize(TRY(file.read_at(*intent.earlier, there)));
    if (data.starts_with(there)) done = there.size();
  }
  if (done == data.size()) return {};
  return folder.append(file, data.substr(done),
                       [&](std::uint64_t end) { return intent.note(end - done); });
}

}  // namespace unclone::volume
