// The families of generators that `unclone audit --all` probes, beyond those of every audit.
//
// Each has one program in guest/probes/families, and one entry here. The template `runtimes` is
// made from this table too, which is why it is not in src/audit.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace unclone::image {

/// Where the template has the programs that were compiled for it.
inline constexpr const char* kCompiledProbes = "/usr/local/bin";

struct Family {
  /// When a value must be new: at every restore, in every new sandbox, or only in a fresh one.
  enum class Nature : std::uint8_t { secret, identity, statistical };

  struct Probe {
    std::string_view name;
    Nature nature;
    std::string_view about;
  };

  std::string_view topic;
  /// Debian's, with spaces between. The template has them and what they depend on.
  std::string_view packages;
  /// Does what matters of their install scripts, which are not run. It is for the host's shell, in
  /// the layer's root. The root of `base` is ../base.
  std::string_view setup;
  std::string_view file;
  /// For a compiled language: a script beside `file` that compiles it, and the packages that the
  /// script needs in ../base. They do not stay in the template.
  std::string_view build;
  std::string_view tools;
  /// For a guest's shell, in a folder that has `file`.
  std::string_view command;
  /// For the same shell. It fails if the guest lacks the runtime.
  std::string_view present;
  std::vector<Probe> probes;
};

/// In the order of the report.
std::span<const Family> families();

/// The content of a file of guest/probes/families. Empty if there is none.
std::string family_file(std::string_view name);

}  // namespace unclone::image
