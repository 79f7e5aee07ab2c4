#include "cli/sandboxes/selection.h"

#include "cli/listing.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

/// The host's owner sees all tenants' sandboxes, and two tenants may well use the same label.
Result<std::vector<std::string>> ids_in_tenant(const Client& client, const SandboxFilter& filter,
                                               std::string tenant) {
  const Json found = TRY(filter.list(client));
  if (tenant.empty()) tenant = plain(TRY(client.call({"GET", {"capacity"}})).at("tenant"));
  std::vector<std::string> ids;
  for (const Json& sandbox : found) {
    if (sandbox.at("tenant") == tenant) ids.push_back(sandbox.at("id"));
  }
  if (ids.size() < found.size()) {
    complain(fmt::format("other tenants' sandboxes with these labels, which need --tenant: {}",
                         found.size() - ids.size()));
  } else if (ids.empty()) {
    complain(fmt::format("no {}{}sandbox has these labels", filter.state,
                         filter.state.empty() ? "" : " "));
  }
  return ids;
}

}  // namespace

void SandboxFilter::declare_labels(const Subcommand& command) {
  command.list("-l,--label", labels, "Those with this NAME=VALUE; with several, those with all");
}

Result<Json> SandboxFilter::list(const Client& client) const {
  ApiCall call{
      "GET", {"sandboxes"}, {{"state", state}, {"template", template_name}, {"limit", "1000"}}};
  for (const std::string& label : labels) {
    // An empty one would not be sent, and would so choose every sandbox.
    if (label.find('=') == std::string::npos)
      return fail(Fault::invalid, "--label takes NAME=VALUE");
    call.query.emplace_back("label", label);
  }
  return client.list(call);
}

void Selection::declare(const Subcommand& command) {
  command.list("ids", ids, "The sandboxes").optional().refers_to(Referent::sandbox);
  filter.declare_labels(command);
  command.text("--tenant", tenant, "For the host's owner: the tenant in which --label looks");
}

Result<int> Selection::change_each(const char* state, const Change& change) const {
  if (ids.empty() == filter.labels.empty())
    return fail(Fault::invalid, "give either sandboxes or --label; see --help");
  if (!ids.empty() && !tenant.empty()) return fail(Fault::invalid, "--tenant goes with --label");
  const Client client = TRY(Client::connect());
  if (!ids.empty()) {
    return act_on_each(ids, [&](const std::string& id) {
      return without_value(change(client, id).map(show_warnings));
    });
  }
  const auto change_if_there = [&](const std::string& id) -> Result<void> {
    if (!TRY(if_found(change(client, id).map(show_warnings)))) return {};
    // A reader that has gone must not stop the rest.
    best_effort(print(printable(id) + '\n'));
    return {};
  };
  return act_on_each(TRY(ids_in_tenant(client, {filter.labels, state}, tenant)), change_if_there);
}

}  // namespace unclone::cli
