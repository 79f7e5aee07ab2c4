// How a command declares its arguments. This keeps CLI11, which is slow to compile, in one file.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "cli/help/outline.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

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

/// An option or a positional argument that takes text.
class Argument {
 public:
  explicit Argument(CLI::Option& option) : option_(&option) {}

  Argument optional() const;
  /// For the help, and for shells' completion.
  Argument refers_to(Referent referent) const;

 private:
  CLI::Option* option_;
};

class Subcommand {
 public:
  /// Parsing sets `chosen`.
  Subcommand(CLI::App& app, Action& chosen) : app_(&app), chosen_(&chosen) {}

  /// `example` is what follows "unclone" on a command line.
  Subcommand add(const std::string& name, const std::string& summary,
                 const std::string& example) const;
  /// A command that only holds others, and shows their examples.
  Subcommand add_group(const std::string& name, const std::string& summary) const;

  // A name without dashes is a positional argument. Those must be given, unless they have a
  // default. All words after "--" are positional.
  void flag(const std::string& name, bool& value, const std::string& help) const;
  Argument text(const std::string& name, std::string& value, const std::string& help) const;
  void number(const std::string& name, std::size_t& value, std::size_t least, std::size_t most,
              const std::string& help) const;
  Argument list(const std::string& name, std::vector<std::string>& values,
                const std::string& help) const;
  /// The positional argument "id".
  Argument sandbox(std::string& value) const;
  /// The command line of another program: the last positional words.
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
  Action* chosen_;
};

/// Parses the command line against what `declare` adds, and runs the chosen command.
Result<int> run_command_line(int argc, char** argv, void (*declare)(const Subcommand&));

}  // namespace unclone::cli
