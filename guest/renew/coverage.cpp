#include "renew/coverage.h"

#include <algorithm>
#include <array>

#include "base/io/file.h"
#include "base/text/text.h"
#include "inspect/draws.h"

namespace unclone::renew {
namespace {

using inspect::file_name_of;
using inspect::FrozenProcess;
using inspect::Gap;
using inspect::Generators;
using wire::Exposure;
using Names = std::initializer_list<std::string_view>;

/// A runtime whose generators show in no draw of its own: it seeds them from the clock, or draws
/// through another. A hook or a finder notes it as covered.
struct Runtime {
  std::string_view name;
  std::string_view note;
  /// The name of its program without a version, and how the name of its library starts.
  std::string_view program;
  std::string_view library;
  bool is_cryptographic = false;
};

constexpr std::array kRuntimes = {
    Runtime{"Python", "python", "python", "libpython"},
    Runtime{"numpy", "numpy", "", "mtrand."},
    Runtime{"PyTorch", "torch", "", "libtorch_cpu"},
    Runtime{"Node", "node", "node", "libnode.", true},
    Runtime{"Java", "java", "java", "libjvm.so", true},
    Runtime{"Ruby", "ruby", "ruby", "libruby"},
    Runtime{"Perl", "perl", "perl", "libperl"},
    Runtime{"PHP", "php", "php", "libphp"},
    Runtime{"R", "r", "", "libR."},
    Runtime{"Lua", "lua", "lua", "liblua"},
    Runtime{"TensorFlow", "tensorflow", "", "libtensorflow"},
};

constexpr std::array<std::string_view, 11> kCryptographicLibraries = {
    "fips.so",   "libbotan",  "libcrypto.", "libcrypto-",    "libcrypto++", "libcryptopp",
    "libfreebl", "libgcrypt", "libgnutls",  "libmbedcrypto", "libwolfssl"};

bool is_among(std::string_view name, Names names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_cryptographic(std::string_view library) {
  return std::ranges::any_of(kCryptographicLibraries,
                             [&](std::string_view known) { return library.starts_with(known); });
}

/// `sh -c 'one command'`, which only waits for that command.
bool only_waits(const FrozenProcess& shell) {
  const std::string line = read_file(fmt::format("/proc/{}/cmdline", shell.pid)).value_or("");
  const std::vector<std::string_view> words = split(line, '\0');
  if (words.size() != 3 || words[1] != "-c" ||
      words[2].find_first_of(";&|(`\n") != std::string_view::npos) {
    return false;
  }
  return std::ranges::none_of(split(words[2], ' '), [](std::string_view word) {
    return is_among(word, {".", "source", "eval"});
  });
}

/// "python" for python3.11.
std::string_view family_of(std::string_view program) {
  return program.substr(0, program.find_first_of("0123456789.- "));
}

void add_runtimes(const FrozenProcess& process, const Generators& generators,
                  std::string_view family, std::vector<Gap>& gaps) {
  // A hook that gave up has said why.
  const bool is_explained = !generators.gaps.empty();
  for (const Runtime& runtime : kRuntimes) {
    if (generators.covered.contains(runtime.note)) continue;
    if ((family.empty() || family != runtime.program) && !process.find_library(runtime.library))
      continue;
    if (is_explained && !runtime.is_cryptographic && runtime.program == family) continue;
    gaps.push_back({fmt::format("{}'s generators are not renewed in it", runtime.name),
                    runtime.is_cryptographic});
  }
  if (is_among(family, {"ash", "bash", "fish", "ksh", "mksh", "sh", "zsh"}) &&
      !generators.covered.contains(family) && !only_waits(process)) {
    gaps.push_back({"the shell's $RANDOM is the same in every clone"});
  }
}

void add_holders(const Generators& generators, std::vector<Gap>& gaps) {
  for (const inspect::Draw& draw : generators.draws) {
    if (!inspect::may_be_held(draw, generators.draws)) continue;
    const std::string_view name =
        draw.module.empty() ? "code without a file" : file_name_of(draw.module);
    const Gap gap{fmt::format("{} has drawn random bytes, and may still hold them", name),
                  is_cryptographic(name)};
    if (std::ranges::find(gaps, gap) == gaps.end()) gaps.push_back(gap);
  }
}

/// Without the hooks there is no telling whether a library has drawn.
void add_unseen(const FrozenProcess& process, std::vector<Gap>& gaps) {
  gaps.push_back({"it runs without Unclone's hooks, so its generators cannot be seen"});
  for (const std::string_view prefix : kCryptographicLibraries) {
    if (const Mapping* const library = process.find_library(prefix))
      gaps.push_back({fmt::format("it has loaded {}", file_name_of(library->name)), true});
  }
}

}  // namespace

std::optional<wire::Uncovered> classify(const FrozenProcess& process,
                                        const Generators& generators) {
  const std::string program(file_name_of(process.program.native()));
  std::vector<Gap> gaps = generators.gaps;
  const bool is_declared = generators.covered.contains("program");
  if (!is_declared) {
    if (!generators.is_visible) add_unseen(process, gaps);
    add_runtimes(process, generators, family_of(program), gaps);
    add_holders(generators, gaps);
  }
  if (gaps.empty()) return std::nullopt;

  std::ranges::partition(gaps, &Gap::is_cryptographic);
  wire::Uncovered uncovered{
      process.pid, program,
      is_declared || generators.is_visible ? Exposure::gap : Exposure::unseen};
  uncovered.is_cryptographic = gaps.front().is_cryptographic;
  for (const Gap& gap : gaps) {
    if (uncovered.detail.size() + gap.why.size() > wire::kLongestDetail) break;
    uncovered.detail += (uncovered.detail.empty() ? "" : "; ") + gap.why;
  }
  return uncovered;
}

}  // namespace unclone::renew
