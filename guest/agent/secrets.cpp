#include "agent/secrets.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/account.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/text/unicode.h"
#include "wire/image.h"

namespace unclone::agent {
namespace {

constexpr int kOwnFile = O_WRONLY | O_NOFOLLOW | O_NONBLOCK;

Path path_of(std::string_view name) {
  return Path(wire::kSecretsFolder) / name;
}

Result<Account> owner_of(const wire::SecretFile& secret) {
  return Account::find(secret.owner.empty() ? wire::kRoot : secret.owner);
}

/// Overwritten first: a page that a pipe or a mapping still refers to would not be freed.
Result<void> empty_file(const Fd& file) {
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 20;
  TRY(file.write_at(0, std::string(std::min(TRY(file.size()), kLargest), '\0')));
  return file.resize(0);
}

void withdraw(const std::string& name) {
  best_effort(Fd::open(path_of(name), kOwnFile).and_then(empty_file));
  ::unlink(path_of(name).c_str());
}

}  // namespace

Result<void> Secrets::place(std::span<const wire::SecretFile> secrets) {
  // Before anything changes, so that a refusal leaves the old ones as they are.
  for (const wire::SecretFile& secret : secrets) {
    TRY(about("the owner of the secret " + secret.name, owner_of(secret)));
  }
  TRY(make_folders(wire::kSecretsFolder, 0755));
  std::set<std::string> others = names_;
  for (const wire::SecretFile& secret : secrets) {
    others.erase(secret.name);
    names_.insert(secret.name);
    TRY(about("the secret " + secret.name, put(secret)));
  }
  for (const std::string& name : others) {
    withdraw(name);
    names_.erase(name);
  }
  are_wiped_ = false;
  return {};
}

/// While the workload runs, a reader must get the old value or the new, so the file is replaced.
Result<void> Secrets::put(const wire::SecretFile& secret) const {
  const Account owner = TRY(owner_of(secret));
  const Path path = path_of(secret.name);
  const Path written = are_wiped_ ? path : path_of(".new");
  if (!are_wiped_) ::unlink(written.c_str());
  const Fd file = TRY(Fd::open(written, kOwnFile | O_CREAT, 0));
  if (::fchown(file.get(), owner.uid, owner.gid) != 0 || ::fchmod(file.get(), secret.mode) != 0) {
    return fail_errno("set the owner and mode of {}", path);
  }
  TRY(file.write_at(0, secret.value.reveal()));
  if (::rename(written.c_str(), path.c_str()) != 0) return fail_errno("replace {}", path);
  return {};
}

Result<void> Secrets::wipe() {
  are_wiped_ = true;
  for (const std::string& name : names_) {
    // Root may have removed it.
    if (const Result<Fd> file = Fd::open(path_of(name), kOwnFile)) TRY(empty_file(*file));
  }
  return {};
}

void Secrets::remove_wiped() {
  if (!std::exchange(are_wiped_, false)) return;
  for (const std::string& name : std::exchange(names_, {})) withdraw(name);
}

Result<std::string> read_secret_variable(std::string_view entry) {
  const std::string_view name = entry.substr(entry.find('=') + 1);
  if (!path_exists(path_of(name))) {
    return fail(Fault::invalid, "the sandbox has no secret '{}'", name);
  }
  std::string value = TRY(TRY(Fd::open(path_of(name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK))
                              .read_all(std::size_t{64} << 10));
  value = decode_text(value).value_or(value);
  if (value.find('\0') != std::string::npos) {
    return fail(Fault::invalid, "the secret '{}' holds a NUL, which no variable can", name);
  }
  if (value.ends_with('\n')) value.erase(value.size() - (value.ends_with("\r\n") ? 2 : 1));
  return std::string(entry.substr(0, entry.find('=') + 1)) + value;
}

}  // namespace unclone::agent
