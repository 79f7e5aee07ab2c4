// The arguments that describe a new sandbox, and making one from them.
#pragma once

#include "cli/client.h"
#include "cli/secret_arguments.h"
#include "cli/subcommand.h"

namespace unclone::cli {

struct EgressArguments {
  void declare(const Subcommand& command);
  /// Null if none is given.
  Json to_json() const;

  std::string egress;
  std::vector<std::string> allow;
  std::vector<std::string> deny;
};

/// What creates and forks have in common.
struct SandboxFlags {
  void declare(const Subcommand& command);
  /// Only those that matter to a sandbox which lasts for one command.
  void declare_start(const Subcommand& command);
  Result<Json> to_body() const;

  std::string identity;
  std::string ttl;
  std::string on_expiry;
  std::vector<std::string> environment;
  std::vector<std::string> labels;
  SecretArguments secrets;
  GrantArguments grants;
  bool allow_secrets = false;
  bool allow_uncovered = false;
  EgressArguments network;
};

struct CreateArguments {
  void declare_origin(const Subcommand& command);

  std::string origin;
  std::string name;
  std::size_t cpus = 0;
  std::string memory;
  std::string disk;
  std::string idempotency_key;
  std::string node;
  std::vector<std::string> volumes;
  SandboxFlags options;
  bool cold = false;
  bool json = false;
};

/// Shows the progress of a bake that the daemon must make first. A stop signal ends the wait for
/// that, but not the bake, and not the create itself.
Result<Json> create_sandbox(const Client& client, const CreateArguments& arguments);

/// From "NAME=value". A bare name takes its value from our own environment, which keeps a secret
/// off the command line.
Result<Json> environment_object(const std::vector<std::string>& entries);
/// Adds the value of --disk, if there is one.
Result<void> add_disk_size(Json& body, std::string_view size);
Result<Json> seconds_in(std::string_view option, std::string_view duration);
/// Null for "none" or "never".
Result<Json> seconds_or_none(std::string_view option, std::string_view duration);
/// The same for a number from 1.
Result<Json> count_or_none(std::string_view option, std::string_view count);

}  // namespace unclone::cli
