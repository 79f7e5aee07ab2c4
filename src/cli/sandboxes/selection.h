// Choosing sandboxes by their names and IDs, or by their labels.
#pragma once

#include "cli/client.h"
#include "cli/subcommand.h"

namespace unclone::cli {

/// What is empty does not narrow the list.
struct SandboxFilter {
  void declare_labels(const Subcommand& command);
  Result<Json> list(const Client& client) const;

  std::vector<std::string> labels;
  std::string state;
  std::string template_name;
};

/// The sandboxes that one command changes.
struct Selection {
  using Change = std::function<Result<Json>(const Client&, const std::string& id)>;

  void declare(const Subcommand& command);
  /// Each whatever happens to the others. Labels choose among one tenant's sandboxes in that
  /// `state`, and the ID of each is printed once it is changed.
  Result<int> change_each(const char* state, const Change& change) const;

  std::vector<std::string> ids;
  SandboxFilter filter;
  std::string tenant;
};

}  // namespace unclone::cli
