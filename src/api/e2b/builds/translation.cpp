#include "api/e2b/builds/translation.h"

#include "api/e2b/builds/expansion.h"
#include "api/e2b/builds/guest_scripts.h"
#include "base/names.h"
#include "base/process/environment.h"
#include "image/recipe_files.h"
#include "scan/variables.h"
#include "wire/image.h"

namespace unclone::api::builder {
namespace {

std::vector<std::string> in_login_shell(const std::string& command) {
  return {"/bin/sh", "-c", std::string(kLoginScript), "sh", command};
}

/// The SDK has matched any pattern, and sent what it found under the same paths. So what is copied
/// is the part of `source` before the first name with a pattern in it.
Result<std::string> without_pattern(std::string_view source) {
  const std::size_t pattern = source.find_first_of("*?[{");
  if (pattern != std::string_view::npos) source = source.substr(0, source.rfind('/', pattern) + 1);
  return TRY(image::name_within(Path(source).lexically_normal().native())).native();
}

}  // namespace

Result<std::vector<image::Step>> Translation::write(const Definition& definition,
                                                    image::Recipe& recipe,
                                                    const image::Recipe& parent) {
  all_variables_ =
      overlay({"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"},
              parent.environment);
  if (definition.from_image.empty()) directory_ = parent.directory;
  add_script("add the account 'user' and the usual tools", kPrepareScript);
  stages_ = {kBaseStage};
  for (std::size_t number = 0; const Instruction& instruction : definition.instructions) {
    if (instruction.force) unforced_ = std::min(unforced_, steps_.size());
    stages_.push_back(std::to_string(++number));
    TRY(about("step " + stages_.back(), follow(instruction)));
    stages_.resize(steps_.size());
  }
  add_script("let 'user' write to /code, /usr/local and its home", kFinishScript);
  stages_.emplace_back(kFinalStage);

  recipe.user = user_;
  recipe.directory = directory_;
  set_start(definition, recipe, parent);
  // E2B gives sandboxes none of a build's variables, so people put keys there that only the build
  // is to have. A start command has them on E2B too.
  std::vector<std::string> lasting;
  for (const std::string& entry : own_variables_) {
    if (!recipe.starts.empty() || !TRY(scan::is_key(entry))) lasting.push_back(entry);
  }
  recipe.environment = overlay(parent.environment, lasting);
  return std::move(steps_);
}

Result<void> Translation::follow(const Instruction& instruction) {
  const std::vector<std::string>& arguments = instruction.arguments;
  switch (instruction.kind) {
    case Instruction::Kind::copy:
      return copy(instruction);
    case Instruction::Kind::env:
      return set_variables(arguments);
    case Instruction::Kind::workdir:
      return set_directory(TRY(expanded(arguments.at(0))));
    case Instruction::Kind::user:
      return set_user(TRY(expanded(arguments.at(0))));
    case Instruction::Kind::run:
      break;
  }
  steps_.push_back({.command = arguments.at(0),
                    .arguments = in_login_shell(arguments.at(0)),
                    .user = arguments.at(1).empty() ? user_ : arguments.at(1),
                    .directory = directory_,
                    .environment = own_variables_});
  return {};
}

Result<void> Translation::copy(const Instruction& instruction) {
  const std::vector<std::string>& arguments = instruction.arguments;
  const std::string owner = TRY(expanded(arguments.at(2)));
  const std::string& mode = arguments.at(3);
  if (!mode.empty() && parse_number<unsigned>(mode, 8).value_or(~0U) > 07777)
    return fail(Fault::invalid, "a mode is an octal number, such as 0755");
  add_script(fmt::format("COPY {} {}", arguments.at(0), arguments.at(1)), kCopyScript,
             {TRY(without_pattern(arguments.at(0))), TRY(expanded(arguments.at(1))),
              owner.empty() ? user_ : owner, mode, directory_, user_})
      .input = instruction.files_hash;
  return {};
}

/// As in a Dockerfile, no value sees the others of its own instruction.
Result<void> Translation::set_variables(std::span<const std::string> pairs) {
  std::size_t size = 0;
  for (const std::string& entry : own_variables_) size += entry.size();
  std::vector<std::string> entries;
  for (std::size_t added = 0; !pairs.empty(); pairs = pairs.subspan(2)) {
    const std::string value = TRY(about(printable(pairs[0].substr(0, 80)), expanded(pairs[1])));
    added += entries.emplace_back(TRY(environment_entry(pairs[0], value))).size();
    if (size + added > 2 * kLargestExpansion)
      return fail(Fault::too_large, "the variables hold more than {}",
                  format_size(2 * kLargestExpansion));
  }
  own_variables_ = overlay(std::move(own_variables_), entries);
  all_variables_ = overlay(std::move(all_variables_), entries);
  return {};
}

Result<void> Translation::set_directory(const std::string& path) {
  const Path folder = (Path("/") / directory_ / path).lexically_normal();
  directory_ = folder.has_filename() ? folder : folder.parent_path();
  if (directory_.size() > image::RecipeFiles::kLongestName)
    return fail(Fault::invalid, "a path is longer than {} bytes", image::RecipeFiles::kLongestName);
  // The SDKs put these two around every Dockerfile, and each step costs a layer's saving.
  if (directory_ != "/" && directory_ != "/home/user")
    add_script("WORKDIR " + directory_, kWorkdirScript, {directory_, user_});
  return {};
}

Result<void> Translation::set_user(const std::string& user) {
  const std::string name = user.substr(0, user.find(':'));
  // Some systems start their accounts' names with an underscore.
  TRY(check_name("a user", name.substr(name.starts_with('_') ? 1 : 0)));
  user_ = user;
  if (name != "root" && name != "user" && !parse_number<std::uint32_t>(name))
    add_script("USER " + name, kUserScript, {name});
  return {};
}

image::Step& Translation::add_script(std::string shown, std::string_view script,
                                     std::initializer_list<std::string> arguments) {
  image::Step step{.command = std::move(shown),
                   .arguments = {"/bin/sh", "-c", std::string(kSharedScript).append(script), "sh"},
                   .user = wire::kRoot,
                   .directory = "/"};
  step.arguments.insert(step.arguments.end(), arguments);
  return steps_.emplace_back(std::move(step));
}

Result<std::string> Translation::expanded(std::string_view text) const {
  return expand(text, all_variables_);
}

void Translation::set_start(const Definition& definition, image::Recipe& recipe,
                            const image::Recipe& parent) const {
  const std::string& command = definition.start_command;
  if (!command.empty())
    recipe.starts = {{command, user_, directory_, false, in_login_shell(command)}};
  recipe.ready = definition.ready_command;
  if (!recipe.ready.empty()) recipe.ready_arguments = in_login_shell(recipe.ready);
  if (!command.empty() || !recipe.ready.empty() || parent.starts.empty()) return;
  recipe.starts = parent.starts;
  for (image::Start& start : recipe.starts) {
    if (start.user.empty()) start.user = parent.user.empty() ? wire::kRoot : parent.user;
    if (start.directory.empty()) start.directory = parent.directory;
  }
  recipe.ready = parent.ready;
  recipe.ready_arguments = parent.ready_arguments;
  recipe.docker.checks_health = parent.docker.checks_health;
}

}  // namespace unclone::api::builder
