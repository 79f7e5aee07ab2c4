#include "renew/census.h"

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::renew {
namespace {

/// Kernel threads and zombies run no program.
std::optional<UserProcess> through_thread(pid_t pid, const std::string& thread) {
  std::error_code none;
  Path program = std::filesystem::read_symlink("/proc/" + thread + "/exe", none);
  if (none) return std::nullopt;
  return UserProcess{pid, parse_number<pid_t>(thread).value_or(pid), std::move(program)};
}

std::optional<UserProcess> find_process(pid_t pid, const std::string& name) {
  if (std::optional<UserProcess> process = through_thread(pid, name)) return process;
  // The folder has two links, and one for each thread.
  const std::string threads = "/proc/" + name + "/task";
  struct stat status{};
  if (::stat(threads.c_str(), &status) != 0 || status.st_nlink <= 3) return std::nullopt;
  for (const std::string& thread : list_folder(threads).value_or(std::vector<std::string>())) {
    if (std::optional<UserProcess> process = through_thread(pid, thread)) return process;
  }
  return std::nullopt;
}

std::optional<std::string> read_memory(pid_t pid, std::uint64_t address, std::uint64_t size) {
  std::string bytes(size, '\0');
  const iovec ours{bytes.data(), size};
  const iovec theirs{reinterpret_cast<void*>(address), size};  // NOLINT(*-int-to-ptr)
  if (std::cmp_equal(::process_vm_readv(pid, &ours, 1, &theirs, 1, 0), size)) return bytes;
  return std::nullopt;
}

}  // namespace

Result<Census> take_census() {
  Census census;
  const pid_t agent = ::getpid();
  for (const std::string& name : TRY(list_folder("/proc"))) {
    const std::optional<pid_t> pid = parse_number<pid_t>(name);
    if (!pid || *pid == agent) continue;
    if (auto process = find_process(*pid, name)) census.push_back(*std::move(process));
  }
  return census;
}

void look_inside(UserProcess& process) {
  constexpr std::size_t kLargestMap = std::size_t{96} << 20;
  const pid_t thread = process.live_thread;
  const Result<std::string> smaps = read_file(fmt::format("/proc/{}/smaps", thread), kLargestMap);
  if (!smaps) {
    process.registered.gap = "its mappings cannot be read";
    return;
  }
  const std::vector<Mapping> map = parse_memory_map(*smaps);
  for (const Mapping& mapping : map) {
    process.libraries.insert(mapping.name.substr(mapping.name.rfind('/') + 1));
  }
  process.registered = read_registrations(map, std::bind_front(read_memory, thread));
}

}  // namespace unclone::renew
