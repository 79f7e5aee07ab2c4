// How a command declares its arguments. This keeps CLI11, which is slow to compile, in one file.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace unclone::cli {

/// What a command does. Its value is the process's exit status.
using Action = std::function<Result<int>()>;

inline constexpr int kSuccess = 0;
inline constexpr int kFinding = 1;
inline constexpr int kWrongCall = 2;
inline constexpr int kFailure = 125;

/// For a command whose last step decides whether it has succeeded.
template <class T>
Result<int> finish(const Result<T>& last_step) {
  return last_step ? Result<int>(kSuccess) : Failure(last_step.error());
}

/// What parsing has found so far.
struct Invocation {
  Action action;
  /// The words after "--", until a command takes them. CLI11 never sees these.
  std::vector<std::string> trailing;
};

class Subcommand {
 public:
  Subcommand(CLI::App& app, Invocation& invocation) : app_(&app), invocation_(&invocation) {}

  /// `example` is what follows "unclone" on a command line.
  Subcommand add(const std::string& name, const std::string& summary,
                 const std::string& example) const;
  /// A command that only holds others, and shows their examples.
  Subcommand add_group(const std::string& name, const std::string& summary) const;

  // A name without dashes is a positional argument. Those must be given, unless they have a
  // default.
  void flag(const std::string& name, bool& value, const std::string& help) const;
  void text(const std::string& name, std::string& value, const std::string& help) const;
  void number(const std::string& name, std::size_t& value, std::size_t least, std::size_t most,
              const std::string& help) const;
  void list(const std::string& name, std::vector<std::string>& values,
            const std::string& help) const;
  /// The command line of another program: the last positional words, and all after "--".
  void command_line(std::vector<std::string>& words) const;

  /// Makes the command's arguments, and has `run` called with them if this command is chosen.
  template <class Arguments>
  Arguments& runs(Result<int> (*run)(const Arguments&)) const {
    const auto arguments = std::make_shared<Arguments>();
    on_chosen([=] { return run(*arguments); });
    return *arguments;
  }

 private:
  void on_chosen(Action action) const;

  CLI::App* app_;
  Invocation* invocation_;
};

/// Parses the command line against what `declare` adds, and runs the chosen command.
Result<int> run_command_line(int argc, char** argv, void (*declare)(const Subcommand&));

}  // namespace unclone::cli
