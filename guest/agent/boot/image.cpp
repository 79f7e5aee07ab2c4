#include "agent/boot/image.h"

#include <unistd.h>

#include "agent/account.h"
#include "agent/boot/init.h"
#include "base/io/file.h"

namespace unclone::agent {
namespace {

Defaults applied;  // NOLINT(*-non-const-global-variables): set once, in the bake

Result<void> provide_directory(const Path& directory, const Account& owner) {
  std::error_code ignored;
  if (std::filesystem::is_directory(directory, ignored)) return {};
  if (path_exists(directory)) return fail(Fault::invalid, "{} is not a folder", directory);
  TRY(make_folders(directory, 0755));
  if (::chown(directory.c_str(), owner.uid, owner.gid) != 0) {
    return fail_errno("make the folder {}", directory);
  }
  return {};
}

}  // namespace

const Defaults& image_defaults() {
  return applied;
}

Result<void> apply_image(const wire::ApplyImage& request, Workload& workload,
                         std::span<const std::string> environment) {
  const Account account = TRY(about("the template's user", Account::find(request.user)));
  applied.user = request.user;
  if (!request.directory.empty()) {
    applied.directory = Path("/") / request.directory;
    TRY(about("the template's directory", provide_directory(applied.directory, account)));
  }
  if (request.init.empty()) return {};
  return about("the template's init", start_init(request.init, workload, environment));
}

}  // namespace unclone::agent
