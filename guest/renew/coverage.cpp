#include "renew/coverage.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "renew/program_file.h"

namespace unclone::renew {
namespace {

using wire::Exposure;
using Names = std::initializer_list<std::string_view>;

struct Cause {
  Exposure exposure;
  std::string detail;
};
using Verdict = std::optional<Cause>;
constexpr std::nullopt_t kCovered = std::nullopt;

bool is_among(std::string_view name, Names names) {
  return std::ranges::find(names, name) != names.end();
}

/// The first mapped file whose name starts with one of these.
std::optional<std::string> find_library(const UserProcess& process, Names prefixes) {
  for (const std::string_view prefix : prefixes) {
    const auto found = process.libraries.lower_bound(prefix);
    if (found != process.libraries.end() && found->starts_with(prefix)) return *found;
  }
  return std::nullopt;
}

/// "python" for /usr/bin/python3.11.
std::string_view family_of(std::string_view name) {
  return name.substr(0, name.find_first_of("0123456789. "));
}

/// `sh -c 'one command'`, which only waits for that command.
bool only_waits(const UserProcess& shell) {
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

Verdict judge_libraries(const UserProcess& process) {
  const auto& covered = process.registered.covered;
  if (find_library(process, {"mtrand."}) && !covered.contains("numpy")) {
    return Cause{Exposure::gap, "numpy was loaded past the hook"};
  }
  if (find_library(process, {"libpython"}) && !covered.contains("python")) {
    return Cause{Exposure::unhooked, "Python"};
  }
  if (find_library(process, {"libnode."}) && !covered.contains("node")) {
    return Cause{Exposure::unhooked, "Node"};
  }
  if (find_library(process, {"libjvm.so"}) && !covered.contains("java")) {
    return Cause{Exposure::unhooked, "Java"};
  }
  if (const auto library =
          find_library(process, {"fips.so", "libR.", "liblua", "libperl", "libphp", "libruby",
                                 "libgcrypt.", "libgnutls.", "libmbedcrypto.", "libnss3.",
                                 "libtensorflow", "libtorch", "libwolfssl."})) {
    return Cause{Exposure::gap, *library + " has generators of its own"};
  }
  return kCovered;
}

Verdict judge_runtime(const UserProcess& process, std::string_view note, std::string name) {
  if (process.registered.covered.contains(note)) return judge_libraries(process);
  return Cause{Exposure::unhooked, std::move(name)};
}

/// A compiled program is covered only if OpenSSL is the one source of randomness that it shows.
Verdict judge_compiled(const UserProcess& process) {
  const Result<Fd> file = Fd::open(fmt::format("/proc/{}/exe", process.live_thread), O_RDONLY);
  const auto read = [&](std::uint64_t offset, std::uint64_t size) -> std::optional<std::string> {
    std::string bytes(size, '\0');
    if (file && file->read_at(offset, bytes).value_or(0) == size) return bytes;
    return std::nullopt;
  };
  const std::optional<ProgramFile> program = read_program_file(read);
  if (program && program->is_go) return Cause{Exposure::runtime, "Go"};
  if (program && program->is_rust) return Cause{Exposure::runtime, "Rust"};
  if (!program || !find_library(process, {"libcrypto.so.3"})) return Cause{Exposure::unknown, {}};
  if (!process.libraries.contains("preload.so")) return Cause{Exposure::unhooked, "OpenSSL"};
  if (program->seeds_generator)
    return Cause{Exposure::gap, "it seems to have a generator beside OpenSSL's"};
  return judge_libraries(process);
}

Verdict judge(const UserProcess& process, std::string_view name) {
  if (!process.registered.gap.empty()) return Cause{Exposure::gap, process.registered.gap};
  if (process.registered.covered.contains("program")) return kCovered;

  const std::string_view family = family_of(name);
  if (family == "python") return judge_runtime(process, "python", "Python");
  if (is_among(family, {"node", "nodejs"})) return judge_runtime(process, "node", "Node");
  if (family == "java") return judge_runtime(process, "java", "Java");
  if (family == "ruby") return Cause{Exposure::runtime, "Ruby"};
  if (family == "perl") return Cause{Exposure::runtime, "Perl"};
  if (is_among(family, {"php", "php-fpm"})) return Cause{Exposure::runtime, "PHP"};
  if (is_among(family, {"ash", "bash", "dash", "fish", "ksh", "sh", "zsh"})) {
    return only_waits(process) ? kCovered : Verdict(Cause{Exposure::shell, {}});
  }
  // The system's own, which keep no generator. sshd starts afresh for each connection.
  if (is_among(process.program.parent_path().native(), {"/usr/bin", "/usr/sbin"}) &&
      is_among(name, {"cat", "flock", "runuser", "sleep", "sshd", "su", "sudo", "tail", "tee",
                      "timeout"})) {
    return kCovered;
  }
  return judge_compiled(process);
}

}  // namespace

std::optional<wire::Uncovered> classify(const UserProcess& process) {
  std::string name = process.program.filename();
  Verdict cause = judge(process, name);
  if (!cause) return std::nullopt;
  return wire::Uncovered{process.pid, std::move(name), cause->exposure, std::move(cause->detail)};
}

}  // namespace unclone::renew
