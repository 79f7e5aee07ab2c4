#include "cli/volume_arguments.h"

#include "base/text/text.h"

namespace unclone::cli {
namespace {

Result<Path> resolve_host_folder(const Client& client, std::string_view given) {
  if (!client.is_local()) {
    return fail(Fault::invalid,
                "a host folder needs the local daemon, but UNCLONE_URL names another; make a "
                "volume, and fill it with 'unclone cp'");
  }
  std::error_code error;
  Path folder = std::filesystem::canonical(given, error);
  if (error) return fail(Fault::invalid, "cannot find the folder: {}", error.message());
  return folder;
}

Result<Json> mount_json(const Client& client, const std::string& argument) {
  const std::vector<std::string_view> parts = split(argument, ':');
  const bool has_mode = parts.size() == 3 && (parts[2] == "ro" || parts[2] == "rw");
  if ((parts.size() != 2 && !has_mode) || std::ranges::count(argument, ':') >= std::ssize(parts))
    return fail(Fault::invalid, "give NAME:PATH or NAME:PATH:ro, with no colon in either part");
  Json mount = {{"path", parts[1]}, {"read_only", has_mode && parts[2] == "ro"}};
  if (parts[0].starts_with('.') || parts[0].starts_with('/')) {
    mount["host_folder"] = TRY(resolve_host_folder(client, parts[0])).native();
  } else if (parts[0].find('/') != std::string_view::npos) {
    return fail(Fault::invalid,
                "a volume's name has no '/', and a host folder starts with ./ or /");
  } else {
    mount["name"] = parts[0];
  }
  return mount;
}

}  // namespace

Result<Json> mounts_json(const Client& client, const std::vector<std::string>& arguments) {
  Json mounts = Json::array();
  for (const std::string& argument : arguments)
    mounts.push_back(TRY(about("--volume " + printable(argument), mount_json(client, argument))));
  return mounts;
}

}  // namespace unclone::cli
