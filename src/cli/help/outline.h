// The commands and their options as data, for the manual page and for shells' completion.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace unclone::cli {

struct OptionOutline {
  /// With their dashes. A positional argument has one name, without.
  std::vector<std::string> names;
  std::string help;
  bool takes_value = false;
  bool is_required = false;
  bool repeats = false;

  bool is_positional() const { return !names.front().starts_with('-'); }
};

struct Outline {
  std::string name;
  std::string summary;
  /// Whole command lines.
  std::vector<std::string> examples;
  std::vector<OptionOutline> options;
  std::vector<Outline> commands;
};

/// unclone(1), in roff.
std::string manual_page(const Outline& program);

/// What the last of `words` could become. They are a command line without its program. None means
/// that the shell should offer files.
std::vector<std::string> completions(const Outline& program, std::span<const std::string> words);

}  // namespace unclone::cli
