// A guest's requests, one after the other, on a volume that lies beside a file it must not reach.
#include <fcntl.h>

#include <array>

#include "base/bytes.h"
#include "base/io/file.h"
#include "base/io/work_folder.h"
#include "volume/server.h"
#include "volume/walk.h"
#include "wire/codec.h"

namespace unclone::volume {
namespace {

constexpr Usage kQuota{64 * kCountedBlock, 16};

void require(bool holds) {
  if (!holds) std::abort();
}

/// Each request is five bytes and its body: the opcode, flags, the length, and two picks among the
/// numbers that the guest has been given, for the header and for the start of the body.
void send_all(Server& server, std::string_view input) {
  std::vector<NodeId> known = {FUSE_ROOT_ID};
  while (input.size() >= 5) {
    const auto* const lead = as_unsigned(input);
    std::string body(input.substr(5, lead[2]));
    input.remove_prefix(5 + body.size());
    if ((lead[1] & 1) != 0) body.insert(0, bytes_of(known[lead[4] % known.size()]));
    fuse_in_header header{};
    header.len = sizeof header + body.size();
    header.opcode = lead[0] % 64;
    header.nodeid = known[lead[3] % known.size()];
    Intent intent{std::nullopt, [](std::uint64_t) { return Result<void>(); }};
    if ((lead[1] & 2) != 0) intent.earlier = lead[4];
    const Answer answer =
        server.answer(body.insert(0, bytes_of(header)), (lead[1] & 4) != 0, intent);
    if (answer.bytes.size() >= sizeof(fuse_out_header) + sizeof(fuse_entry_out))
      std::memcpy(&known.emplace_back(), &answer.bytes[sizeof(fuse_out_header)], sizeof(NodeId));
  }
}

void play_guest(std::string_view input) {
  static const WorkFolder kWork =
      WorkFolder::create(std::filesystem::temp_directory_path() / "unclone-fuzz").value();
  const Path files = kWork / "volume/files";
  require(make_folders(files / "d") && make_folders(kWork / "volume/unlinked") &&
          write_file(files / "f", "plain") && write_file(kWork / "f", "outside"));
  std::filesystem::create_symlink(kWork.path(), files / "l");
  const Node outside = Node::at(Fd::open(kWork / "f", O_PATH).value()).value();
  {
    const Mount mount{Folder::open_volume(kWork / "volume", {kQuota, {}}).value(), "/data"};
    Allowance allowance;
    Server server(mount, allowance, {});
    server.resume({},
                  wire::decode<std::vector<LockRecord>>(input).value_or(std::vector<LockRecord>()));
    send_all(server, input);
    const Usage kept_up = mount.folder->usage().value();
    const Fd top = Fd::open(files, O_PATH).value();
    const Fd unlinked = Fd::open(kWork / "volume/unlinked", O_PATH).value();
    const Usage counted = count_usage(std::array{&top, &unlinked}).value();
    require(counted.bytes == kept_up.bytes && counted.files == kept_up.files);
    // One name can add a few blocks to its folder.
    require(counted.bytes <= kQuota.bytes + (4 * kCountedBlock) && counted.files <= kQuota.files);
    require(walk(top, {[](const Fd& folder, auto /*trail*/, const FolderEntry& entry) {
                   const mode_t mode = Node::at(folder, entry.name).value().status.st_mode;
                   require((mode & (S_ISUID | S_ISGID)) == 0 && !S_ISCHR(mode) && !S_ISBLK(mode));
                   return true;
                 }})
                .has_value());
  }
  const Node after = Node::at(Fd::open(kWork / "f", O_PATH).value()).value();
  require(bytes_of(after.status) == bytes_of(outside.status));
  require(Folder::destroy_volume(kWork / "volume") && list_folder(kWork.path())->size() == 1);
}

}  // namespace
}  // namespace unclone::volume

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  unclone::volume::play_guest({data, size});
  return 0;
}
