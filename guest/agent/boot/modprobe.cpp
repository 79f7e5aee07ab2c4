#include "agent/boot/modprobe.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::agent {
namespace {

constexpr const char* kModprobeUsage =
    "usage: modprobe [-nqv] MODULE [PARAMETER=VALUE...] | -a MODULE... | -r MODULE...\n"
    "For other options, install kmod.";

struct ModprobeOptions {
  bool has(char flag) const { return flags.find(flag) != std::string::npos; }

  std::string flags;
  std::vector<std::string> modules;
  std::string parameters;
};

Result<ModprobeOptions> parse_modprobe(std::span<const std::string_view> arguments) {
  const std::map<std::string_view, std::string_view> long_forms = {
      {"--all", "-a"},    {"--use-blacklist", "-b"}, {"--dry-run", "-n"}, {"--quiet", "-q"},
      {"--remove", "-r"}, {"--syslog", "-s"},        {"--verbose", "-v"}, {"--", "-"}};
  ModprobeOptions options;
  for (std::string_view word : arguments) {
    if (long_forms.contains(word)) word = long_forms.at(word);
    if (!word.starts_with('-')) {
      options.modules.emplace_back(word);
    } else if (word.find_first_not_of("abnqrsv", 1) == std::string_view::npos) {
      options.flags += word.substr(1);
    } else {
      return fail(Fault::invalid, "unknown option {}\n{}", word, kModprobeUsage);
    }
  }
  if (options.modules.empty()) return fail(Fault::invalid, "{}", kModprobeUsage);
  if (options.has('a') || options.has('r')) return options;
  options.parameters = join(std::span(options.modules).subspan(1), " ");
  options.modules.resize(1);
  return options;
}

std::string with_underscores(std::string_view text) {
  std::string name(text);
  // A dash in a pattern's brackets is a range.
  for (bool in_range = false; char& letter : name) {
    in_range = letter == '[' || (in_range && letter != ']');
    if (letter == '-' && !in_range) letter = '_';
  }
  return name;
}

std::string module_in(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return with_underscores(path.substr(0, path.find('.')));
}

/// The lines of one of depmod's indexes that have `text` in them. The indexes are long, and a
/// program waits while they are searched.
class ModuleIndex {
 public:
  explicit ModuleIndex(const char* name)
      : text_(read_file(Path(kModuleFolder) / name).value_or("")) {}

  std::vector<std::string_view> lines_with(std::string_view text) const {
    std::vector<std::string_view> lines;
    const std::string_view all = text_;
    for (std::size_t at = all.find(text); at < all.size(); at = all.find(text, at + 1)) {
      const std::size_t start = all.rfind('\n', at) + 1;
      at = std::min(all.find('\n', at), all.size());
      lines.push_back(all.substr(start, at - start));
    }
    return lines;
  }

  /// The line that starts with the path of that module.
  std::optional<std::string_view> line_of(const std::string& module) const {
    for (const std::string_view line : lines_with(module.substr(0, module.find('_')))) {
      if (module_in(line.substr(0, line.find(':'))) == module) return line;
    }
    return std::nullopt;
  }

 private:
  std::string text_;
};

class Modprobe {
 public:
  explicit Modprobe(ModprobeOptions options) : options_(std::move(options)) {}

  Result<void> act_on(std::string_view wanted) {
    const std::string name = with_underscores(wanted);
    const std::set<std::string> modules = resolve(name);
    if (modules.empty() && !ModuleIndex("modules.builtin").line_of(name))
      return fail(Fault::not_found, "module {} not found in {}", wanted, kModuleFolder);
    // An alias may name several, such as one for each kind of processor.
    Result<void> outcome;
    bool any = false;
    for (const std::string& module : modules) {
      outcome = options_.has('r') ? unload(module) : load(module, options_.parameters);
      any = any || outcome.has_value();
    }
    return any ? Result<void>() : outcome;
  }

 private:
  std::set<std::string> resolve(const std::string& name) const {
    if (dependencies_.line_of(name)) return {name};
    std::set<std::string> modules;
    const ModuleIndex aliases("modules.alias");
    // No pattern has a wildcard so early.
    const std::string start = name.substr(0, std::min<std::size_t>(name.find('_'), 2));
    for (const std::string_view line : aliases.lines_with("alias " + start)) {
      const std::vector<std::string_view> words = split(line, ' ');
      if (words.size() == 3 && ::fnmatch(with_underscores(words[1]).c_str(), name.c_str(), 0) == 0)
        modules.emplace(words[2]);
    }
    return modules;
  }

  void load_wanted_before(const std::string& module) {
    for (std::string_view line : soft_dependencies_.lines_with("softdep " + module + " pre:")) {
      line.remove_prefix(line.find(':') + 1);
      for (const std::string_view name : split(line.substr(0, line.find("post:")), ' ')) {
        for (const std::string& other : resolve(with_underscores(name))) best_effort(load(other));
      }
    }
  }

  Result<void> load(const std::string& module, std::string parameters = {}) {
    const std::optional<std::string_view> line = dependencies_.line_of(module);
    if (!line || read_file("/sys/module/" + module + "/initstate") == "live\n" ||
        !begun_.insert(module).second) {
      return {};
    }
    const std::size_t colon = line->find(':');
    for (const std::string_view needed : split(line->substr(colon + 1), ' '))
      TRY(load(module_in(needed)));
    load_wanted_before(module);
    // As systemd has it. Each would make a device that nobody asked for, and take its name.
    if (module == "dummy") parameters.insert(0, "numdummies=0 ");
    if (module == "bonding") parameters.insert(0, "max_bonds=0 ");
    const Path path = Path(kModuleFolder) / line->substr(0, colon);
    if (options_.has('v')) fmt::print("insmod {} {}\n", path, parameters);
    if (options_.has('n')) return {};
    constexpr int kCompressed = 4;  // MODULE_INIT_COMPRESSED_FILE, since Linux 5.17
    const Fd file = TRY(Fd::open(path, O_RDONLY));
    const int flags = path.extension() == ".ko" ? 0 : kCompressed;
    if (::syscall(SYS_finit_module, file.get(), parameters.c_str(), flags) == 0 || errno == EEXIST)
      return {};
    return fail_errno("load {}", module);
  }

  Result<void> unload(const std::string& module) const {
    if (options_.has('n') || ::syscall(SYS_delete_module, module.c_str(), O_NONBLOCK) == 0 ||
        errno == ENOENT) {
      return {};
    }
    if (errno == EAGAIN) return fail(Fault::busy, "module {} is in use", module);
    return fail_errno("unload {}", module);
  }

  ModprobeOptions options_;
  ModuleIndex dependencies_{"modules.dep"};
  ModuleIndex soft_dependencies_{"modules.softdep"};
  std::set<std::string> begun_;
};

}  // namespace

int modprobe(std::span<const std::string_view> arguments) {
  const Result<ModprobeOptions> options = parse_modprobe(arguments);
  if (!options) {
    fmt::print(stderr, "modprobe: {}\n", options.error().message);
    return 1;
  }
  Modprobe program(*options);
  int status = 0;
  for (const std::string& module : options->modules) {
    const Result<void> done = program.act_on(module);
    if (done) continue;
    status = 1;
    if (!options->has('q')) fmt::print(stderr, "modprobe: {}\n", done.error().message);
  }
  return status;
}

}  // namespace unclone::agent
