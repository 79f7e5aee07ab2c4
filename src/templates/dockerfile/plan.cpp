#include "templates/dockerfile/plan.h"

#include <algorithm>
#include <ranges>

#include "base/digest.h"
#include "base/text/text.h"

namespace unclone::templates::dockerfile {
namespace {

/// "NAME=value" as its two parts. Without "=", the second is empty.
std::pair<std::string, std::string> halves_of(std::string_view text) {
  const std::size_t equals = std::min(text.find('='), text.size());
  return {std::string(text.substr(0, equals)),
          std::string(text.substr(std::min(equals + 1, text.size())))};
}

std::string value_in(const Variables& values, std::string_view name) {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

/// The options of a flag --mount, each under its usual name. Empty for another flag.
std::optional<Variables> mount_in(std::string_view flag) {
  const auto [name, list] = halves_of(flag);
  if (name != "--mount") return std::nullopt;
  const Variables usual = {{"src", "source"},  {"dst", "target"},   {"destination", "target"},
                           {"readonly", "ro"}, {"readwrite", "rw"}, {"size", "tmpfs-size"}};
  Variables options;
  for (const std::string_view option : split(list, ',')) {
    auto [key, value] = halves_of(option);
    key = to_lower(key);
    options[usual.contains(key) ? usual.at(key) : key] = value;
  }
  for (const char* const key : {"ro", "rw"}) {
    if (!options.contains(key)) continue;
    const bool is_false = options.extract(key).mapped() == "false";
    options[(key == std::string_view("ro")) == is_false ? "rw" : "ro"] = "";
    break;
  }
  return options;
}

std::string flag_of(const Variables& mount) {
  std::vector<std::string> options;
  for (const auto& [key, value] : mount)
    options.push_back(value.empty() ? key : fmt::format("{}={}", key, value));
  return "--mount=" + join(options, ",");
}

/// The stage or image that a flag takes files from.
std::string origin_in(std::string_view flag) {
  if (const std::optional<Variables> mount = mount_in(flag)) return value_in(*mount, "from");
  return flag.starts_with("--from=") ? halves_of(flag).second : "";
}

std::string as_json(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool is_plain = c != '"' && c != '\\' && static_cast<unsigned char>(c) >= ' ';
    quoted += is_plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  return quoted + '"';
}

/// buildah would keep the backslash of "\$", and replace no variable between single quotes.
void protect_signs(Instruction::Document& document) {
  if (document.is_quoted) return;
  std::string lines;
  for (const char c : document.lines) {
    if (c == '$' && lines.ends_with('\\')) {
      lines.replace(lines.size() - 1, 1, "${unclone_unset:-$}");
    } else if (c == '\'' || c == '"') {
      if (lines.ends_with('\\')) lines.pop_back();
      lines += c == '"' ? "${unclone_quotes}" : "${unclone_quote}";
    } else {
      lines += c;
    }
  }
  document.lines = std::move(lines);
}

struct Stage {
  std::string name;
  /// What its FROM names, with the variables replaced.
  std::string base;
  std::string platform;
  /// From its FROM on.
  std::span<const Instruction> instructions;
  bool is_needed = false;
  // As of its last instruction that has been written.
  std::string user;
  std::string shell;
  std::vector<Instruction> arguments;
  std::string key;
};

class Planner {
 public:
  Planner(const File& file, const image::DockerBuild& options, const Sources& sources)
      : file_(&file), sources_(&sources), target_(to_lower(options.target)) {
    for (const std::string& entry : options.arguments) {
      const auto [name, value] = halves_of(entry);
      given_[name] = value;
    }
    for (const std::string side : {"BUILD", "TARGET"}) {
      globals_.insert({{side + "PLATFORM", "linux/amd64"},
                       {side + "OS", "linux"},
                       {side + "ARCH", "amd64"},
                       {side + "VARIANT", ""}});
    }
  }

  Result<Plan> run() {
    plan_.text = fmt::format("# escape={}\n", file_->escape);
    for (const Instruction& instruction : file_->instructions)
      TRY(about(std::to_string(instruction.line), survey(instruction)));
    if (stages_.empty()) return fail(Fault::invalid, "1: it has no FROM");
    const Stage* const target = target_.empty() ? &stages_.back() : find_stage(target_, false);
    if (target == nullptr)
      return fail(Fault::invalid, "1: it has no stage '{}'", printable(target_));
    stages_[target - stages_.data()].is_needed = true;
    for (const Stage& stage : std::views::reverse(stages_)) {
      if (stage.is_needed) mark_origins_of(stage);
    }
    for (Stage& stage : stages_) {
      if (stage.is_needed) TRY(write_stage(stage));
    }
    return std::move(plan_);
  }

 private:
  Result<void> survey(const Instruction& instruction) {
    if (instruction.keyword == "FROM") return add_stage(instruction);
    if (instruction.keyword == "ARG" || instruction.keyword == "ENV") note_variables(instruction);
    if (!stages_.empty()) {
      std::span<const Instruction>& own = stages_.back().instructions;
      own = {own.data(), own.size() + 1};
      return {};
    }
    if (instruction.keyword != "ARG") return fail(Fault::invalid, "only ARG may come before FROM");
    for (const std::string_view word : words_of(instruction.rest, file_->escape)) {
      const auto [name, fallback] = halves_of(word);
      if (given_.contains(name)) {
        globals_[name] = given_.at(name);
      } else if (name != word) {
        std::string value = TRY(expand(fallback, globals_, file_->escape));
        global_bytes_ += value.size();
        if (global_bytes_ > kLargestFile) return fail(Fault::invalid, "the ARGs hold over 1MiB");
        globals_[name] = std::move(value);
      }
    }
    plan_.text += without_platforms(instruction).text() + '\n';
    return {};
  }

  /// buildah refuses a default for these.
  Instruction without_platforms(Instruction arguments) const {
    std::vector<std::string> words;
    for (const std::string_view word : words_of(arguments.rest, file_->escape)) {
      const std::string name = halves_of(word).first;
      words.emplace_back(name == "TARGETPLATFORM" || name == "BUILDPLATFORM" ? name : word);
    }
    arguments.rest = join(words, " ");
    return arguments;
  }

  void note_variables(const Instruction& instruction) {
    std::vector<std::string> entries;
    for (const std::string_view word : words_of(instruction.rest, file_->escape))
      entries.push_back(expand(word, {}, file_->escape).value_or(""));
    // ENV NAME value
    if (instruction.keyword == "ENV" && entries.size() > 1 &&
        entries[0].find('=') == std::string::npos) {
      entries = {entries[0] + '=' + entries[1]};
    }
    std::ranges::move(entries, std::back_inserter(plan_.variables));
  }

  Result<void> add_stage(const Instruction& from) {
    const std::vector<std::string_view> words = words_of(from.rest, file_->escape);
    if (words.size() != 1 && (words.size() != 3 || to_lower(words[1]) != "as")) {
      return fail(Fault::invalid, "write FROM IMAGE, or FROM IMAGE AS NAME");
    }
    Stage stage{
        .name = words.size() == 3 ? to_lower(words[2]) : fmt::format("stage-{}", stages_.size()),
        .base = TRY(expand(words[0], globals_, file_->escape)),
        .instructions = {&from, 1}};
    if (find_stage(stage.name, false) != nullptr) {
      return fail(Fault::invalid, "two stages are named '{}'", printable(stage.name));
    }
    for (const std::string& flag : from.flags) {
      if (!flag.starts_with("--platform="))
        return fail(Fault::invalid, "FROM takes only --platform");
      stage.platform = to_lower(TRY(expand(halves_of(flag).second, globals_, file_->escape)));
    }
    stages_.push_back(std::move(stage));
    return {};
  }

  Stage* find_stage(std::string_view name, bool by_number) {
    const std::optional<std::size_t> number = parse_number<std::size_t>(name);
    if (by_number && number && *number < stages_.size()) return &stages_[*number];
    const auto found = std::ranges::find(stages_, to_lower(name), &Stage::name);
    return found == stages_.end() ? nullptr : &*found;
  }

  /// Null if it begins with an image, which a later stage or itself may be named after.
  Stage* parent_of(const Stage& stage) {
    Stage* const parent = find_stage(stage.base, false);
    return parent != nullptr && parent < &stage ? parent : nullptr;
  }

  void mark_origins_of(const Stage& stage) {
    if (Stage* const parent = parent_of(stage)) parent->is_needed = true;
    for (const Instruction& instruction : stage.instructions) {
      for (const std::string& flag : instruction.flags) {
        Stage* const other = find_stage(origin_in(flag), true);
        if (other != nullptr && other < &stage) other->is_needed = true;
      }
    }
  }

  Result<void> write_stage(Stage& stage) {
    plan_.stages.emplace_back();
    for (const Instruction& instruction : stage.instructions) {
      const std::string text = instruction.text();
      constexpr std::size_t kLongest = 200;
      step_name_ = fmt::format("{}: {}{}", instruction.line, printable(text.substr(0, kLongest)),
                               text.size() > kLongest ? "..." : "");
      TRY(about(step_name_, write(stage, instruction)));
    }
    write_overlooked(stage);
    return {};
  }

  Result<void> write(Stage& stage, const Instruction& written) {
    Instruction instruction = written;
    const std::string& keyword = instruction.keyword;
    if (keyword == "FROM") TRY(adapt_from(stage, instruction));
    if (keyword == "COPY" || keyword == "ADD") TRY(adapt_copy(stage, instruction));
    if (keyword == "RUN") TRY(adapt_run(stage, instruction));
    if (keyword == "CMD" || keyword == "ENTRYPOINT") adapt_command(stage, instruction);
    if (keyword == "USER") stage.user = instruction.rest;
    if (keyword == "SHELL") stage.shell = instruction.rest;
    if (keyword == "ARG") {
      note_arguments(instruction);
      instruction = without_platforms(instruction);
    } else {
      write_overlooked(stage);
    }
    put(stage, instruction, false);
    if (keyword == "ARG") stage.arguments.push_back(instruction);
    if (keyword == "FROM") {
      // buildah forgets those of the stage that this one starts from.
      for (const Instruction& inherited : stage.arguments) put(stage, inherited, true);
    }
    const bool runs_next =
        &written != &stage.instructions.back() && (&written + 1)->keyword == "RUN";
    if (keyword == "WORKDIR" && !runs_next) {
      // buildah leaves making the folder to a later step, which may be another user's.
      Instruction make{.keyword = "COPY", .flags = {"--from=unclone-nothing"}, .rest = ". ./"};
      if (!stage.user.empty()) make.flags.push_back("--chown=" + stage.user);
      put(stage, make, true);
    }
    return {};
  }

  void put(Stage& stage, const Instruction& instruction, bool is_added) {
    std::string text = instruction.text() + '\n';
    for (const Instruction::Document& document : instruction.documents) text += document.lines;
    plan_.text += text;
    stage.key = Digest().add_field(stage.key).add(text).finish();
    key_ = Digest().add_field(key_).add(text).finish();
    const std::string& keyword = instruction.keyword;
    const bool makes_files =
        !is_added && (keyword == "RUN" || keyword == "COPY" || keyword == "ADD");
    plan_.stages.back().push_back({step_name_, is_added, makes_files ? key_ : ""});
  }

  void overlook(std::string_view input) {
    overlooked_ = Digest().add_field(overlooked_).add(input).finish();
  }

  void write_overlooked(Stage& stage) {
    if (overlooked_.empty()) return;
    put(stage, {.keyword = "LABEL", .rest = "unclone.inputs=" + std::exchange(overlooked_, {})},
        true);
  }

  void note_arguments(const Instruction& instruction) {
    std::set<std::string> names;
    for (const std::string_view word : words_of(instruction.rest, file_->escape))
      names.insert(halves_of(word).first);
    overlook(instruction.rest);
    for (const std::string& name : names) {
      overlook(given_.contains(name) ? "given " + given_.at(name)
                                     : "global " + value_in(globals_, name));
    }
  }

  static std::string name_of(const Sources::Image& image) {
    return "localhost/image:" + image.digest;
  }

  Result<void> adapt_from(Stage& stage, Instruction& from) {
    const std::string_view platform = stage.platform;
    if (!platform.empty() && !platform.ends_with("amd64") && !platform.ends_with("x86_64") &&
        !platform.starts_with("linux/amd64/")) {
      return fail(Fault::invalid, "sandboxes are linux/amd64");
    }
    std::string base = stage.base;
    if (base.empty()) return fail(Fault::invalid, "the image's name is empty; is an ARG missing?");
    if (const Stage* const parent = parent_of(stage)) {
      base = parent->name;
      stage.user = parent->user;
      stage.shell = parent->shell;
      stage.arguments = parent->arguments;
      stage.key = parent->key;
    } else if (base != "scratch") {
      const Sources::Image image = TRY(sources_->image(base));
      base = name_of(image);
      stage.user = image.user;
    }
    from = {.keyword = "FROM", .rest = fmt::format("{} AS {}", base, stage.name)};
    return {};
  }

  /// What buildah is to call the stage or image.
  Result<std::string> resolve(const Stage& stage, const std::string& name) {
    const Stage* const other = find_stage(name, true);
    if (other == nullptr) return name_of(TRY(sources_->image(name)));
    if (other < &stage) return other->name;
    return fail(Fault::invalid, "the stage '{}' must come before this one", printable(other->name));
  }

  Result<void> adapt_copy(Stage& stage, Instruction& copy) {
    // It only changes what Docker can cache.
    std::erase_if(copy.flags,
                  [](const std::string& flag) { return halves_of(flag).first == "--link"; });
    for (std::string& flag : copy.flags) {
      if (flag.starts_with("--from=")) flag = "--from=" + TRY(resolve(stage, origin_in(flag)));
    }
    const auto is_checksum = [](const std::string& flag) {
      return flag.starts_with("--checksum=");
    };
    if (copy.keyword == "ADD" && std::ranges::none_of(copy.flags, is_checksum) &&
        (copy.rest.find("://") != std::string::npos ||
         copy.rest.find_first_of("$@") != std::string::npos)) {
      plan_.downloads = true;
    }
    std::ranges::for_each(copy.documents, protect_signs);
    if (!copy.documents.empty())
      put(stage, {.keyword = "ARG", .rest = R"(unclone_quote="'" unclone_quotes='"')"}, true);
    return {};
  }

  Result<void> adapt_run(const Stage& stage, Instruction& run) {
    for (const Instruction::Document& document : run.documents) overlook(document.lines);
    for (const std::string& flag : std::exchange(run.flags, {})) {
      std::optional<Variables> mount = mount_in(flag);
      if (mount) TRY(adapt_mount(stage, *mount, run.flags));
      run.flags.push_back(mount ? flag_of(*mount) : flag);
    }
    return {};
  }

  Result<void> adapt_mount(const Stage& stage, Variables& mount, std::vector<std::string>& flags) {
    const std::string type = to_lower(value_in(mount, "type"));
    if (mount.contains("from")) mount["from"] = TRY(resolve(stage, mount["from"]));
    if (type == "secret") return adapt_secret(mount, flags);
    if (type == "ssh")
      return fail(Fault::invalid, "no SSH agent reaches a build; pass a key with --secret");
    if (type == "cache") {
      mount.erase("sharing");  // One step runs at a time.
      plan_.caches.insert(value_in(mount, mount.contains("id") ? "id" : "target"));
    }
    if (!type.empty() && type != "bind") return {};
    // It is the default. If it is named, buildah's cache goes by the files' times.
    mount.erase("type");
    if (!mount.contains("from")) {
      const std::string source = value_in(mount, "source");
      const bool is_plain = source.find('$') == std::string::npos;
      overlook(TRY(sources_->files((Path("/") / (is_plain ? source : "")).lexically_normal())));
    } else if (const Stage* const other = find_stage(mount["from"], false)) {
      overlook(other->key);
    }
    return {};
  }

  /// builder.sh makes variables of the files in /dev/.variables.
  Result<void> adapt_secret(Variables& mount, std::vector<std::string>& flags) {
    if (!mount.contains("id")) mount["id"] = Path(value_in(mount, "target")).filename();
    if (mount["id"].empty()) return fail(Fault::invalid, "a secret needs an id");
    plan_.secrets.insert(mount["id"]);
    if (!mount.contains("env")) return {};
    const std::string variable = mount.extract("env").mapped();
    if (mount.contains("target")) flags.push_back(flag_of(mount));
    mount["target"] = "/dev/.variables/" + (variable.empty() ? mount["id"] : variable);
    return {};
  }

  /// buildah uses SHELL only for RUN.
  static void adapt_command(const Stage& stage, Instruction& command) {
    const bool is_list = command.rest.starts_with('[') && command.rest.ends_with(']');
    if (is_list || !stage.shell.ends_with(']')) return;
    command.rest = fmt::format("{}, {}]", stage.shell.substr(0, stage.shell.size() - 1),
                               as_json(command.rest));
  }

  const File* file_;
  const Sources* sources_;
  std::string target_;
  Variables given_;
  /// The ARGs before the first FROM.
  Variables globals_;
  std::size_t global_bytes_ = 0;
  std::vector<Stage> stages_;
  Plan plan_;
  std::string step_name_;
  std::string key_;
  /// The digest of what the next step depends on, and buildah's cache would not see.
  std::string overlooked_;
};

}  // namespace

Result<Plan> make_plan(const File& file, const image::DockerBuild& options,
                       const Sources& sources) {
  return Planner(file, options, sources).run();
}

}  // namespace unclone::templates::dockerfile
