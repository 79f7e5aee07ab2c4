// Secrets on the command line, which names where a value is and never holds one.
#pragma once

#include "cli/client.h"
#include "cli/subcommand.h"

namespace unclone::cli {

struct SecretArguments {
  /// Adds the list as `name`, and the options for its owner and mode.
  void declare(const Subcommand& command, const std::string& name = "--secret");

  /// The API's `secrets`. "{n}" in a file's or a variable's name stands for `number`.
  Result<Json> to_json(const std::string& number = "{n}") const;

  /// With each entry in Docker's form, such as id=NAME,src=FILE or id=NAME,env=VARIABLE, in ours.
  Result<SecretArguments> with_dockers_forms() const;

  /// Moves out the entries that have "{n}".
  SecretArguments take_numbered();

  std::vector<std::string> entries;
  std::string owner;
  std::string mode;
};

/// The line of text at "@FILE" or "env:VARIABLE".
Result<std::string> read_credential_source(const std::string& source);

struct GrantArguments {
  void declare(const Subcommand& command);

  /// The API's `credentials`: with a `number`, of the entries that have "{n}", and else of the
  /// rest.
  Result<Json> to_json(const std::string& number = {}) const;

  /// NAME, or NAME=SOURCE.
  std::vector<std::string> entries;
  std::size_t budget = 0;
};

}  // namespace unclone::cli
