#include "cli/creation.h"

#include "base/process/environment.h"
#include "base/text/units.h"
#include "cli/handover.h"
#include "cli/terminal.h"
#include "cli/volume_arguments.h"
#include "image/recipe.h"

namespace unclone::cli {

void EgressArguments::declare(const Subcommand& command) {
  command.text("--egress", egress, "open or off, for all that no list names; off with --allow");
  command.list("--allow", allow,
               "A CIDR, a domain name or *.DOMAIN that it may reach, with or without :PORT");
  command.list("--deny", deny,
               "A CIDR, a domain name or *.DOMAIN that it may never reach, likewise");
}

Json EgressArguments::to_json() const {
  Json rules;
  if (!egress.empty()) rules["egress"] = egress;
  if (!allow.empty()) rules["allow"] = allow;
  if (!deny.empty()) rules["deny"] = deny;
  return rules;
}

void SandboxFlags::declare_start(const Subcommand& command) {
  command.text("--identity", identity,
               "fresh (the default); replay, which keeps statistical generators; or identical");
  network.declare(command);
  secrets.declare(command);
  grants.declare(command);
  command.flag("--allow-secrets", allow_secrets, "Go on even if the snapshot holds a secret");
  command.flag("--allow-uncovered", allow_uncovered,
               "Go on even if the copies would share a cryptographic generator");
}

void SandboxFlags::declare(const Subcommand& command) {
  declare_start(command);
  command.text("--ttl", ttl, "The time to live, such as 1h30m, or none");
  command.text("--on-expiry", on_expiry, "remove (the default), park or park-cold");
  command.list("-e,--env", environment, "NAME=VALUE for every command, or NAME to pass on ours");
  command.list("-l,--label", labels, "NAME=VALUE");
}

Result<Json> SandboxFlags::to_body() const {
  Json body;
  body["env"] = TRY(environment_object(environment));
  body["secrets"] = TRY(secrets.to_json());
  if (Json given = TRY(grants.to_json()); !given.empty()) body["credentials"] = std::move(given);
  body["network"] = network.to_json();
  if (allow_secrets) body["allow_secrets"] = true;
  if (allow_uncovered) body["allow_uncovered"] = true;
  if (!identity.empty()) body["identity"] = identity;
  if (!ttl.empty()) body["ttl_seconds"] = TRY(seconds_or_none("--ttl", ttl));
  if (!on_expiry.empty()) body["on_expiry"] = on_expiry;
  for (const std::string& label : labels) {
    const std::size_t equals = label.find('=');
    if (equals == std::string::npos) return fail(Fault::invalid, "--label takes NAME=VALUE");
    body["labels"][label.substr(0, equals)] = label.substr(equals + 1);
  }
  return body;
}

void CreateArguments::declare_origin(const Subcommand& command) {
  command.text("origin", origin, "A template's name, a snapshot's ID, or docker://IMAGE");
  command.text("--name", name, "A name that works in place of its ID");
  command.number("--cpus", cpus, 1, 64, "Other than the template's; baked once");
  command.text("--memory", memory, "Other than the template's, such as 2GiB; baked once");
  command.text("--disk", disk, "The size of its disk, such as 50GiB");
  command.list("--volume", volumes,
               "NAME:PATH or NAME:PATH:ro; the host's owner may give a ./FOLDER for NAME");
  command.flag("--cold", cold, "Boot on the checkpoint's disk, without its memory");
}

Result<Json> create_sandbox(const Client& client, const CreateArguments& arguments) {
  ApiCall call{"POST", {"sandboxes"}};
  call.body = TRY(arguments.options.to_body());
  if (call.body.value("credentials", Json()).size() != arguments.options.grants.entries.size())
    return fail(Fault::invalid, "--credential: {{n}} is only for the children of a fork");
  call.body[arguments.origin.starts_with("sn_") ? "snapshot" : "template"] = arguments.origin;
  if (!arguments.name.empty()) call.body["name"] = arguments.name;
  if (arguments.cold) call.body["cold"] = true;
  if (!arguments.volumes.empty())
    call.body["volumes"] = TRY(mounts_json(client, arguments.volumes));
  if (arguments.cpus != 0) call.body["cpus"] = arguments.cpus;
  if (!arguments.memory.empty()) {
    const std::uint64_t memory = TRY(about("--memory", parse_size(arguments.memory)));
    TRY(about("--memory", image::check_size({1, memory})));
    call.body["memory_mib"] = memory / kMiB;
  }
  TRY(add_disk_size(call.body, arguments.disk));
  if (!arguments.idempotency_key.empty())
    call.headers = {"Idempotency-Key: " + arguments.idempotency_key};
  // A create cannot be interrupted, so it must not be the one to wait for a bake.
  call.query = {{"node", arguments.node}, {"only_if_baked", "true"}};
  Result<Json> created = start_sandboxes(client, call);
  // The memory that is missing may be that of a bake which it can wait for.
  const bool unbaked = !created && created.error().fault == Fault::not_baked;
  if (created || (!unbaked && created.error().fault != Fault::no_memory)) return created;
  call.query = {{"node", arguments.node}, {"bake_only", "true"}, {"progress", "true"}};
  TRY(client.follow(call, show_log_line));
  call.query.resize(1);
  return start_sandboxes(client, call);
}

Result<Json> environment_object(const std::vector<std::string>& entries) {
  Json object = Json::object();
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.find('=');
    const std::optional<std::string> value =
        equals == std::string::npos ? variable(entry.c_str()) : entry.substr(equals + 1);
    if (!value)
      return fail(Fault::invalid, "--env: a name without a value must be set in this environment");
    object[entry.substr(0, equals)] = *value;
  }
  return object;
}

Result<void> add_disk_size(Json& body, std::string_view size) {
  if (!size.empty()) body["disk_mib"] = TRY(about("--disk", image::parse_disk(size))) / kMiB;
  return {};
}

Result<Json> seconds_in(std::string_view option, std::string_view duration) {
  return std::chrono::duration<double>(TRY(about(option, parse_duration(duration)))).count();
}

Result<Json> seconds_or_none(std::string_view option, std::string_view duration) {
  if (duration == "none" || duration == "never") return Json();
  return seconds_in(option, duration);
}

Result<Json> count_or_none(std::string_view option, std::string_view count) {
  if (count == "none") return Json();
  if (const std::int64_t number = parse_number<std::int64_t>(count).value_or(0); number > 0)
    return Json(number);
  return fail(Fault::invalid, "{} takes a number from 1, or none", option);
}

}  // namespace unclone::cli
