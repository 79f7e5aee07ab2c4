// The commands and their options as data, for the manual page and for shells' completion.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace unclone::cli {

/// What an argument names, of the things that the daemon knows.
enum class Referent : std::uint8_t { nothing, sandbox, snapshot, sandbox_path };

struct OptionOutline {
  /// With their dashes. A positional argument has one name, without.
  std::vector<std::string> names;
  std::string help;
  bool takes_value = false;
  bool is_required = false;
  bool repeats = false;
  Referent referent = Referent::nothing;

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

/// With neither, the shell should offer files.
struct Completions {
  std::vector<std::string> words;
  Referent referent = Referent::nothing;
};

/// What the last of `words` could become. They are a command line without its program.
Completions completions(const Outline& program, std::span<const std::string> words);

}  // namespace unclone::cli
