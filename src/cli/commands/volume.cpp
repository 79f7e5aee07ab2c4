// unclone volume create, set, ls and rm
#include "base/text/units.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

constexpr const char* kVolumesTenantHelp = "For the host's owner: the tenant whose volume it is";

struct VolumeArguments : Target {
  std::string size;
  std::string tenant;
  std::string node;
};

Result<Json> size_field(const std::string& given) {
  const std::uint64_t size = TRY(about("--size", parse_size(given)));
  return Json{{"size_mib", (size + kMiB - 1) / kMiB}};
}

Result<int> run_volume_create(const VolumeArguments& arguments) {
  Json body = arguments.size.empty() ? Json() : TRY(size_field(arguments.size));
  body["name"] = arguments.id;
  const ApiCall call{
      "POST", {"volumes"}, {{"tenant", arguments.tenant}, {"node", arguments.node}}, body};
  return print_item(TRY(ask_daemon(call)), arguments.json, "name");
}

Result<int> run_volume_set(const VolumeArguments& arguments) {
  if (arguments.size.empty()) return fail(Fault::invalid, "give --size");
  const Json body = TRY(size_field(arguments.size));
  return finish(
      ask_daemon({"PUT", {"volumes", arguments.id, "size"}, {{"tenant", arguments.tenant}}, body}));
}

Result<int> run_volume_ls(const Target& arguments) {
  const Client client = TRY(Client::connect());
  Json volumes = TRY(client.list({"GET", {"volumes"}}));
  for (Json& volume : volumes) {
    if (!volume.at("used_bytes").is_null() || !volume.at("problem").is_null()) continue;
    // Only its own node knows what it holds.
    const ApiCall call{
        "GET", {"volumes", plain(volume.at("name"))}, {{"tenant", plain(volume.at("tenant"))}}};
    volume = client.call(call).value_or(volume);
  }
  if (arguments.json) return print_json(volumes);
  for (Json& volume : volumes) {
    if (const Json problem = volume.at("problem"); !problem.is_null()) complain(plain(problem));
    if (const Json used = volume.at("used_bytes"); !used.is_null())
      volume["used"] = format_size(used.get<std::uint64_t>());
    volume["size"] = format_size(volume.at("size_mib").get<std::uint64_t>() * kMiB);
    volume["sandboxes"] = volume.at("sandboxes").size();
  }
  return print_list(volumes, false,
                    {"name", "tenant", "used", "size", "sandboxes", "node", "created_at"});
}

}  // namespace

void declare_volume(const Subcommand& unclone) {
  const Subcommand group =
      unclone.add_group("volume", "Make, list and remove folders that outlive sandboxes");
  const Subcommand create =
      group.add("create", "Make an empty volume", "volume create weights --size 50GiB");
  VolumeArguments& created = create.runs(run_volume_create);
  create.text("name", created.id, "What sandboxes mount it by");
  create.text("--size", created.size,
              "The most that it may hold, instead of the host's volume_size");
  create.text("--tenant", created.tenant, kVolumesTenantHelp);
  create.text("--node", created.node, "In a fleet, the node that is to keep it");
  create.flag("--json", created.json, "Print JSON");

  const Subcommand set = group.add("set", "Change a volume's size, even while it is mounted",
                                   "volume set weights --size 80GiB");
  VolumeArguments& changed = set.runs(run_volume_set);
  set.text("name", changed.id, "The volume");
  set.text("--size", changed.size, "The most that it may hold");
  set.text("--tenant", changed.tenant, kVolumesTenantHelp);

  const Subcommand ls = group.add("ls", "List volumes, and where each lives", "volume ls");
  ls.flag("--json", ls.runs(run_volume_ls).json, "Print JSON");

  const Subcommand rm = group.add("rm", "Remove volumes that no sandbox mounts, with their files",
                                  "volume rm weights");
  Targets& removed = deletes_from(rm, "volumes");
  rm.list("names", removed.ids, "The volumes");
  rm.text("--tenant", removed.tenant, kVolumesTenantHelp);
}

}  // namespace unclone::cli
