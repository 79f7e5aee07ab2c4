// What E2B's SDKs send to start a build. It is checked here as far as it can be without the image.
#pragma once

#include <optional>
#include <vector>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::api::builder {

struct Instruction {
  enum class Kind : std::uint8_t { run, copy, env, workdir, user };

  Kind kind = Kind::run;
  /// RUN: command, user. COPY: source, target, owner, mode. ENV: names and values in turn.
  /// Those that were left out are empty.
  std::vector<std::string> arguments;
  /// Names a COPY's upload.
  std::string files_hash;
  /// It and all after it run, whatever the cache has.
  bool force = false;
};

struct Definition {
  static constexpr std::size_t kMostInstructions = 500;

  static Result<Definition> parse(std::string_view body);

  // One of these two is empty.
  std::string from_image;
  std::string from_template;
  /// "USER:PASSWORD" for the image's registry.
  std::optional<Secret> login;
  bool force = false;
  std::vector<Instruction> instructions;
  std::string start_command;
  std::string ready_command;
};

Result<void> check_files_hash(std::string_view hash);

}  // namespace unclone::api::builder
