#include "jail/claim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/random.h"
#include "base/text/text.h"
#include "jail/cgroups.h"

namespace unclone::jail {
namespace {

Path claim_file(std::uint32_t id) {
  return Path(kClaims) / std::to_string(id);
}

/// Fails too if the file was removed before the lock came: its name may be another's by now.
bool hold(const Fd& file, int how) {
  struct stat status{};
  return ::flock(file.get(), how | LOCK_NB) == 0 && ::fstat(file.get(), &status) == 0 &&
         status.st_nlink != 0;
}

}  // namespace

Result<Claim> Claim::take(std::uint32_t first_id) {
  if (first_id == 0 || first_id >= UINT32_MAX - (2 * kIdCount)) {
    return fail(Fault::invalid, "{} cannot be the first of {} IDs for VMMs", first_id, kIdCount);
  }
  TRY(make_folders(kClaims));
  // From a random start the first try mostly succeeds, and an ID is seldom used again soon.
  const std::uint64_t start = random_number() % kIdCount;
  for (std::uint32_t step = 0; step < kIdCount; ++step) {
    const auto id = static_cast<std::uint32_t>(first_id + ((start + step) % kIdCount));
    Result<Fd> file = Fd::open(claim_file(id), O_RDONLY | O_CREAT | O_EXCL);
    if (!file && file.error().fault != Fault::conflict) return Failure(file.error());
    if (file && hold(*file, LOCK_SH)) return Claim(id, *std::move(file));
  }
  return fail(Fault::busy, "all {} user IDs for VMMs are in use", kIdCount);
}

std::optional<Claim> Claim::adopt(std::uint32_t id, const Path& folder) {
  Result<Fd> file = Fd::open(claim_file(id), O_RDONLY);
  if (!file || !hold(*file, LOCK_SH) ||
      !file->read_all(kSmallFileLimit).value_or("").starts_with(folder.native() + "\n")) {
    return std::nullopt;
  }
  return Claim(id, *std::move(file));
}

void Claim::sweep() {
  for (const std::string& name : list_folder(kClaims).value_or(std::vector<std::string>())) {
    const std::optional<std::uint32_t> id = parse_number<std::uint32_t>(name);
    if (!id) continue;
    if (Result<Fd> file = Fd::open(claim_file(*id), O_RDONLY)) {
      const Claim dropped(*id, *std::move(file));
    }
  }
}

Claim::~Claim() {
  if (!lock_ || !hold(lock_, LOCK_EX)) return;
  const Result<std::string> lines = read_file(path());
  if (!lines) return;
  for (const Path cgroup : split(*lines, '\n')) {
    if (cgroup.filename() == cgroup_name() && !remove_cgroup(cgroup)) return;
  }
  ::unlink(path().c_str());
}

std::string Claim::cgroup_name() const {
  return fmt::format("unclone-{}", id_);
}

Result<void> Claim::record(const Path& folder, std::span<const Path> cgroups) const {
  std::string lines = folder.native() + "\n";
  for (const Path& cgroup : cgroups) lines += cgroup.native() + "\n";
  return write_file(path(), lines);
}

Path Claim::path() const {
  return claim_file(id_);
}

}  // namespace unclone::jail
