#include "image/recipe.h"

#include "base/choice.h"
#include "base/io/file.h"
#include "base/names.h"
#include "base/process/environment.h"
#include "base/template_reference.h"
#include "base/text/text.h"
#include "base/text/toml_table.h"
#include "image/context/dockerfile_paths.h"
#include "image/recipe_files.h"
#include "oci/image.h"
#include "scan/rules.h"

namespace unclone::image {
namespace {

constexpr std::size_t kMostSteps = 200;
/// A bake cannot be called off, and holds off sweeps.
constexpr Milliseconds kLongestTenantsWait = 30min;

Result<std::string> parse_parent(std::string_view text, const Path& folder,
                                 const RecipeRights& rights) {
  if (!is_image(text)) {
    TRY(about("it is no image (docker://NAME)", TemplateReference::split(text).check()));
    return std::string(text);
  }
  const bool confined = rights.uploaded != nullptr && !to_lower(text).starts_with("docker://");
  if (confined) TRY(name_within(text.substr(text.find(':') + 1)));
  const oci::Reference image =
      TRY(oci::Reference::parse(text, confined ? rights.uploaded->folder() : folder));
  if (rights.uploaded != nullptr && image.transport != oci::Reference::Transport::registry) {
    const Path top = rights.uploaded->folder().lexically_normal();
    TRY(rights.uploaded->find(Path(image.place).lexically_relative(top)));
  }
  if (rights.registries) TRY(check_registry(image.text(), *rights.registries));
  return image.text();
}

/// Debian's rule for names, with an optional "=version". It keeps options and patterns from apt.
Result<std::string> parse_package(std::string_view text) {
  const std::string lower = to_lower(text);
  const std::string_view name = std::string_view(lower).substr(0, lower.find('='));
  if (name.size() < 2 || std::string_view("+-.").find(name.front()) != std::string_view::npos ||
      name.ends_with('-') ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.:~=") != std::string::npos) {
    return fail(Fault::invalid, "'{}' is not the name of a Debian package", printable(text));
  }
  return std::string(name).append(text.substr(name.size()));
}

Result<std::string> parse_command(std::string_view text) {
  if (trim(text).empty()) return fail(Fault::invalid, "the command is empty");
  return std::string(text);
}

Result<void> pass_any(std::string_view /*text*/) {
  return {};
}

/// A string is a script, and a list is a program and its arguments.
Result<void> read_command(const TomlTable& table, std::string_view key, std::string& command,
                          std::vector<std::string>& arguments) {
  if (table.with_text(key, pass_any)) return table.read(key, command, parse_command);
  TRY(table.read_list(key, arguments, [&](std::string_view text) {
    return arguments.empty() ? parse_command(text) : std::string(text);
  }));
  command = join(arguments, " ");
  return arguments.empty() ? table.with_text(key, pass_any) : Result<void>();
}

Result<std::string> parse_guest_path(std::string_view text) {
  if (text.size() > RecipeFiles::kLongestName) {
    return fail(Fault::invalid, "a path is longer than {} bytes", RecipeFiles::kLongestName);
  }
  if (text.starts_with('/')) return std::string(text);
  return fail(Fault::invalid, "'{}' must start with '/'", printable(text));
}

Result<std::uint64_t> parse_memory(std::string_view text) {
  const std::uint64_t memory = TRY(parse_size(text));
  TRY(check_size({1, memory}));
  return memory;
}

Result<Copy> parse_copy(std::string_view from, std::string_view to, const Path& folder,
                        const RecipeRights& rights) {
  std::error_code ignored;
  const Path source = rights.uploaded != nullptr
                          ? TRY(rights.uploaded->find(from))
                          : std::filesystem::absolute(folder / from, ignored);
  if (!path_exists(source)) return fail(Fault::invalid, "there is no file {}", source);
  TRY(parse_guest_path(to));
  const bool into_folder = to.ends_with('/') && !std::filesystem::is_directory(source, ignored);
  return Copy{source, into_folder ? Path(to) / source.filename() : Path(to)};
}

enum class OnExit : std::uint8_t { leave, restart };
constexpr std::array<std::string_view, 2> names_of(OnExit /*any*/) {
  return {"leave", "restart"};
}

enum class OnClone : std::uint8_t { keep, restart };
constexpr std::array<std::string_view, 2> names_of(OnClone /*any*/) {
  return {"keep", "restart"};
}

enum class IfUncovered : std::uint8_t { warn, refuse_cryptographic, refuse };
constexpr std::array<std::string_view, 3> names_of(IfUncovered /*any*/) {
  return {"warn", "refuse_cryptographic", "refuse"};
}

template <auto kChoice>
Result<bool> is_choice(std::string_view text) {
  return TRY(parse_choice<decltype(kChoice)>(text)) == kChoice;
}

Result<std::uint64_t> parse_age(std::string_view text) {
  const Milliseconds age = TRY(parse_duration(text));
  if (age < 10s) return fail(Fault::invalid, "a bake must last at least 10s");
  return age.count();
}

Result<void> read_layouts(const TomlTable& table, Layouts& layouts) {
  TRY(table.read_number("bakes", layouts.bakes, 1, 16));
  TRY(table.read("rotate_after", layouts.rotate_after_ms, parse_age));
  TRY(table.read_number("rotate_after_clones", layouts.rotate_after_clones, 1, 1'000'000'000));
  return table.read("bake_per_tenant", layouts.per_tenant, parse_truth);
}

Result<Start> read_start(const TomlTable& table) {
  TRY(table.allow_only({"command", "user", "directory", "on_clone", "on_exit"}));
  TRY(table.require("command"));
  Start start;
  TRY(read_command(table, "command", start.command, start.arguments));
  TRY(table.read("user", start.user));
  TRY(table.read("directory", start.directory));
  TRY(table.read("on_clone", start.restart, is_choice<OnClone::restart>));
  TRY(table.read("on_exit", start.keeps_running, is_choice<OnExit::restart>));
  return start;
}

Result<Step> read_step(const TomlTable& table) {
  TRY(table.allow_only({"command", "user", "directory", "secrets"}));
  TRY(table.require("command"));
  Step step;
  TRY(read_command(table, "command", step.command, step.arguments));
  TRY(table.read("user", step.user));
  TRY(table.read("directory", step.directory, parse_guest_path));
  TRY(table.read_list("secrets", step.secrets, [](std::string_view name) -> Result<std::string> {
    // The usual message quotes the name, which by a slip may be the value.
    if (check_name("a secret", name)) return std::string(name);
    return fail(Fault::invalid, "give the secrets' names here, and their values with --secret");
  }));
  return step;
}

Result<void> read_steps(const TomlTable& table, std::vector<Step>& steps) {
  for (const TomlTable& entry : table.entries("run", "command")) {
    steps.push_back(TRY(read_step(entry)));
    if (steps.size() <= kMostSteps) continue;
    // Only a sink's error is given its line.
    return entry.with_list("command", [](std::string_view /*text*/) -> Result<void> {
      return fail(Fault::invalid, "a template has at most {} steps", kMostSteps);
    });
  }
  return {};
}

Result<void> read_init(const TomlTable& table, Recipe& recipe) {
  return table.with_list("init", [&](std::string_view text) -> Result<void> {
    if (recipe.init.empty() && text == "false") {
      recipe.without_init = true;
    } else if (recipe.without_init || (recipe.init.empty() && !text.starts_with('/'))) {
      return fail(Fault::invalid, R"(give a path such as "/sbin/init", or false for none)");
    } else {
      recipe.init.emplace_back(text);
    }
    return {};
  });
}

Result<void> read_destinations(const TomlTable& table, bool allowed, const RecipeRights& rights,
                               net::Egress& egress) {
  std::vector<std::string>& list = allowed ? egress.allow : egress.deny;
  const auto parse = [&](std::string_view text) -> Result<std::string> {
    if (egress.allow.size() + egress.deny.size() == net::kMostDestinations) {
      return fail(Fault::invalid, "there may be {} destinations at most", net::kMostDestinations);
    }
    std::string destination = TRY(net::parse_destination(text));
    // Each is checked alone, so that a refusal has its line.
    net::Egress alone = net::Egress::off();
    (allowed ? alone.allow : alone.deny).push_back(destination);
    if (rights.check_egress) TRY(rights.check_egress(alone));
    return destination;
  };
  return table.read_list(allowed ? "allow" : "deny", list, parse);
}

Result<void> read_network(const TomlTable& table, const RecipeRights& rights, Recipe& recipe) {
  TRY(table.allow_only({"egress", "allow", "deny"}));
  net::Egress egress;
  TRY(read_destinations(table, true, rights, egress));
  TRY(read_destinations(table, false, rights, egress));
  egress.open = !table.require("allow");
  TRY(table.read("egress", egress.open, is_choice<net::Otherwise::open>));
  if (table.require("egress") || egress != net::Egress()) recipe.egress = std::move(egress);
  return {};
}

Result<void> read_sharing(const TomlTable& table, const RecipeRights& rights, Recipe& recipe) {
  const auto owners_only = [&]<class T>(T value) -> Result<T> {
    if (!rights.registries || value == T()) return value;
    return fail(Fault::invalid, "only the host's owner may set this");
  };
  TRY(table.read("public", recipe.is_public,
                 [&](std::string_view text) { return parse_truth(text).and_then(owners_only); }));
  return table.read("pool", recipe.pool, [&](std::string_view text) {
    return parse_count(text, 0, kLargestPool).and_then(owners_only);
  });
}

Result<void> read_machine(const TomlTable& table, Recipe& recipe) {
  TRY(table.read_number("cpus", recipe.size.cpus, 1, 64));
  TRY(table.read("memory", recipe.size.memory, parse_memory));
  return table.read("disk", recipe.disk, parse_disk);
}

/// `from`, with the keys that only a Dockerfile takes.
Result<void> read_origin(const TomlTable& table, const Path& folder, const RecipeRights& rights,
                         Recipe& recipe) {
  TRY(table.with_text("from", [&](std::string_view text) -> Result<void> {
    if (is_dockerfile(to_lower(text)))
      return set_dockerfile(recipe, text.substr(kDockerfilePrefix.size()), folder, rights.uploaded);
    recipe.from = TRY(parse_parent(text, folder, rights));
    return {};
  }));
  const auto require_dockerfile = [&]() -> Result<void> {
    if (is_dockerfile(recipe.from)) return {};
    return fail(Fault::invalid, R"(this goes only with from = "dockerfile:PATH")");
  };
  recipe.docker.starts_command = is_dockerfile(recipe.from) && !table.require("start");
  TRY(table.with_text("context", [&](std::string_view path) -> Result<void> {
    TRY(require_dockerfile());
    recipe.docker.context = TRY(find_context(path, folder, rights.uploaded));
    return {};
  }));
  TRY(table.with_text("target", [&](std::string_view stage) {
    return require_dockerfile().and_then([&] { return set_target(recipe, stage); });
  }));
  return table.with_pairs("args",
                          [&](std::string_view name, std::string_view value) -> Result<void> {
                            TRY(require_dockerfile());
                            recipe.docker.arguments.push_back(TRY(environment_entry(name, value)));
                            return {};
                          });
}

Result<void> read_image(const TomlTable& table, const Path& folder, const RecipeRights& rights,
                        Recipe& recipe) {
  TRY(read_origin(table, folder, rights, recipe));
  TRY(table.read_list("packages", recipe.packages, parse_package));
  TRY(table.with_pairs("copy", [&](std::string_view from, std::string_view to) -> Result<void> {
    recipe.copies.push_back(TRY(parse_copy(from, to, folder, rights)));
    return {};
  }));
  return read_steps(table, recipe.steps);
}

Result<void> read_processes(const TomlTable& table, const RecipeRights& rights, Recipe& recipe) {
  TRY(table.read("user", recipe.user));
  TRY(table.read("directory", recipe.directory, parse_guest_path));
  TRY(read_init(table, recipe));
  TRY(table.with_pairs("env", [&](std::string_view name, std::string_view value) -> Result<void> {
    recipe.environment.push_back(TRY(environment_entry(name, value)));
    return {};
  }));
  for (const TomlTable& start : TRY(table.tables("start"))) {
    recipe.starts.push_back(TRY(read_start(start)));
  }
  TRY(read_command(table, "ready", recipe.ready, recipe.ready_arguments));
  return table.read("ready_timeout", recipe.ready_timeout_ms,
                    [&](std::string_view text) -> Result<std::uint64_t> {
                      const Milliseconds timeout = TRY(parse_duration(text));
                      if (!rights.registries || timeout <= kLongestTenantsWait)
                        return timeout.count();
                      return fail(Fault::invalid, "a tenant's may be {} at most",
                                  format_duration(kLongestTenantsWait));
                    });
}

/// A build holds off sweeps from its first bake to its last.
Result<void> check_tenants_bakes(const TomlTable& table, const Recipe& recipe) {
  return table.with_text("bakes", [&](std::string_view /*text*/) -> Result<void> {
    const Milliseconds all(recipe.ready_timeout_ms * recipe.layouts.bakes);
    if (all <= kLongestTenantsWait) return {};
    return fail(Fault::invalid, "a tenant's bakes times ready_timeout may be {} at most, not {}",
                format_duration(kLongestTenantsWait), format_duration(all));
  });
}

}  // namespace

Result<std::string> parse_own_name(std::string_view name) {
  if (name == kBaseTemplate) return fail(Fault::invalid, "'base' is built in; choose another name");
  TRY(check_template_name(name));
  return std::string(name);
}

Recipe base_recipe() {
  // Running both once leaves their files in the page cache that every clone shares.
  return {.name = std::string(kBaseTemplate),
          .from = {},
          .ready = "python3 -c 'import numpy' && node -e 0",
          .is_public = true};
}

Result<void> set_dockerfile(Recipe& recipe, std::string_view path, const Path& folder,
                            const RecipeFiles* uploaded) {
  const DockerfilePaths found = TRY(find_dockerfile(path, folder, uploaded));
  recipe.from = std::string(kDockerfilePrefix) + found.file.native();
  recipe.docker.context = found.context;
  return {};
}

Result<void> set_target(Recipe& recipe, std::string_view stage) {
  recipe.docker.target = stage;
  return check_name("a stage", stage);
}

Result<Recipe> parse_recipe(std::string_view text, const Path& file, const RecipeRights& rights) {
  const TomlTable table = TRY(TomlTable::parse(text, file));
  TRY(table.allow_only({"name",
                        "from",
                        "context",
                        "args",
                        "target",
                        "cpus",
                        "memory",
                        "disk",
                        "env",
                        "packages",
                        "copy",
                        "run",
                        "start",
                        "ready",
                        "ready_timeout",
                        "public",
                        "pool",
                        "uncovered",
                        "bakes",
                        "rotate_after",
                        "rotate_after_clones",
                        "bake_per_tenant",
                        "allow_secrets",
                        "user",
                        "directory",
                        "init",
                        "network"}));
  TRY(table.require("name"));
  Recipe recipe;
  TRY(table.read("name", recipe.name, parse_own_name));
  TRY(read_sharing(table, rights, recipe));
  IfUncovered if_uncovered = IfUncovered::refuse_cryptographic;
  TRY(table.read("uncovered", if_uncovered, parse_choice<IfUncovered>));
  recipe.refuse_cryptographic = if_uncovered != IfUncovered::warn;
  recipe.refuse_uncovered = if_uncovered == IfUncovered::refuse;
  TRY(read_layouts(table, recipe.layouts));
  TRY(table.read_list("allow_secrets", recipe.allowed_secrets, [](std::string_view entry) {
    return scan::check_allow_entry(entry).map([&] { return std::string(entry); });
  }));
  TRY(read_machine(table, recipe));
  TRY(read_image(table, file.parent_path(), rights, recipe));
  TRY(read_processes(table, rights, recipe));
  if (rights.registries) TRY(check_tenants_bakes(table, recipe));
  const Result<std::vector<TomlTable>> networks = table.tables("network");
  if (!networks || networks->size() > 1) {
    TRY(table.with_list("network", [](std::string_view /*text*/) -> Result<void> {
      return fail(Fault::invalid, R"(write egress = "open" or "off" under one [network])");
    }));
  }
  for (const TomlTable& network : TRY(networks)) TRY(read_network(network, rights, recipe));
  return recipe;
}

Result<void> check_registry(std::string_view from, std::span<const std::string> registries) {
  const oci::Reference image = TRY(oci::Reference::parse(from, "/"));
  const std::string registry = image.registry_host();
  if (image.transport != oci::Reference::Transport::registry ||
      std::ranges::count(registries, registry, to_lower) != 0) {
    return {};
  }
  return fail(Fault::invalid, "this host does not pull from {} for tenants; its registries are: {}",
              printable(registry), registries.empty() ? "none" : join(registries, ", "));
}

Result<std::uint64_t> parse_disk(std::string_view text) {
  const std::uint64_t size = TRY(parse_size(text));
  if (size >= kSmallestDisk && size <= kLargestDisk) return size / kMiB * kMiB;
  return fail(Fault::invalid, "a disk has from 64MiB to 1TiB");
}

Result<void> check_size(vmm::Size size) {
  if (size.cpus < 1 || size.cpus > 64) return fail(Fault::invalid, "a guest has from 1 to 64 CPUs");
  if (size.memory < 128 * kMiB || size.memory > 256 * kGiB || size.memory % kMiB != 0) {
    return fail(Fault::invalid, "a guest's memory is a whole number of MiB, from 128MiB to 256GiB");
  }
  return {};
}

}  // namespace unclone::image
