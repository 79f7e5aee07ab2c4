#include "inspect/frozen_process.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <memory>

#include "base/io/fd.h"
#include "base/io/file.h"
#include "inspect/wipe_on_fork.h"

namespace unclone::inspect {
namespace {

std::optional<std::string> read_memory(pid_t pid, std::uint64_t address, std::uint64_t size) {
  std::string bytes(size, '\0');
  const iovec ours{bytes.data(), size};
  const iovec theirs{reinterpret_cast<void*>(address), size};  // NOLINT(*-int-to-ptr)
  if (std::cmp_equal(::process_vm_readv(pid, &ours, 1, &theirs, 1, 0), size)) return bytes;
  return std::nullopt;
}

MemoryReader open_mapped_file(pid_t pid, const std::vector<Mapping>& served,
                              const Mapping& mapping) {
  if (std::ranges::binary_search(served, mapping.start, {}, &Mapping::start))
    return [](std::uint64_t, std::uint64_t) { return std::optional<std::string>(); };
  const auto file = std::make_shared<Result<Fd>>(Fd::open(
      fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.start, mapping.end), O_RDONLY));
  return [file](std::uint64_t offset, std::uint64_t size) -> std::optional<std::string> {
    std::string bytes(size, '\0');
    if (*file && (*file)->read_at(offset, bytes).value_or(0) == size) return bytes;
    return std::nullopt;
  };
}

}  // namespace

std::string_view file_name_of(std::string_view path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  return path.substr(path.rfind('/') + 1);
}

Result<FrozenProcess> FrozenProcess::open(pid_t pid, pid_t live_thread, Path program,
                                          const Devices& served) {
  constexpr std::size_t kLargestMap = std::size_t{96} << 20;
  Result<std::vector<std::uint64_t>> marked = fail(Fault::failed, "its first thread has ended");
  if (live_thread == pid) marked = list_wipe_on_fork(pid);
  const std::string maps = TRY(
      read_file(fmt::format("/proc/{}/{}", live_thread, marked ? "maps" : "smaps"), kLargestMap));
  const std::vector<Mapping> files = find_served_mappings(maps, served);
  FrozenProcess process{
      pid,
      live_thread,
      std::move(program),
      parse_memory_map(maps),
      without_waiting_for(files, live_thread, std::bind_front(read_memory, live_thread)),
      std::bind_front(open_mapped_file, live_thread, files)};
  if (marked) {
    for (Mapping& mapping : process.map)
      mapping.wipe_on_fork = std::ranges::binary_search(*marked, mapping.start);
  }
  process.modules = find_modules(process.map, process.read, process.program.native());
  return process;
}

const Mapping* FrozenProcess::mapping_at(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(map, address, {}, &Mapping::end);
  return found != map.end() && found->start <= address ? &*found : nullptr;
}

const Mapping* FrozenProcess::find_library(std::string_view prefix) const {
  const auto found = std::ranges::find_if(
      map, [&](const Mapping& mapping) { return file_name_of(mapping.name).starts_with(prefix); });
  return found == map.end() ? nullptr : &*found;
}

}  // namespace unclone::inspect
