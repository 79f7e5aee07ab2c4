#include "cli/subcommand.h"

#include <array>

#include <CLI/CLI.hpp>

#include "base/text/text.h"
#include "cli/help/known_names.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

/// Put before each word that follows "--", so that CLI11 takes it for a plain word. Its own "--"
/// ends a subcommand whose list has begun, and it gives "[a,b]" and "{}" meanings of its own.
constexpr std::string_view kLiteralMark = "\x01literal\x01";

std::string without_marks(std::string text) {
  for (std::size_t at = 0; (at = text.find(kLiteralMark, at)) != std::string::npos;)
    text.erase(at, kLiteralMark.size());
  return text;
}

std::string value_for(const std::string& name, const std::string& word) {
  if (!word.starts_with(kLiteralMark)) return word;
  if (name.starts_with('-')) throw CLI::ValidationError(name + " needs its value before --");
  return word.substr(kLiteralMark.size());
}

/// Last first, as CLI11 takes them.
std::vector<std::string> words_to_parse(std::span<char*> words) {
  std::vector<std::string> marked;
  std::string mark;
  for (const std::string_view word : words.subspan(1)) {
    if (word == "--" && mark.empty()) {
      mark = kLiteralMark;
    } else {
      marked.push_back(std::string(mark).append(word));
    }
  }
  std::ranges::reverse(marked);
  return marked;
}

/// As the help shows them, in the order of `Referent`.
constexpr std::array<std::string_view, 4> kReferentNames = {"TEXT", "SANDBOX", "SNAPSHOT",
                                                            "[SANDBOX:]PATH"};

Referent referent_of(const CLI::Option& option) {
  for (std::size_t at = 0; at < kReferentNames.size(); ++at) {
    if (option.get_type_name() == kReferentNames.at(at)) return static_cast<Referent>(at);
  }
  return Referent::nothing;
}

/// CLI11 would say only that a subcommand is required.
Result<void> check_command_exists(const CLI::App& root, std::span<char*> words) {
  const CLI::App* app = &root;
  for (const std::string_view word : words.subspan(1)) {
    const std::vector<const CLI::App*> commands = app->get_subcommands({});
    if (commands.empty() || word.starts_with('-')) break;
    std::vector<std::string_view> names;
    names.reserve(commands.size());
    for (const CLI::App* const command : commands) names.push_back(command->get_name());
    if (const auto found = std::ranges::find(names, word); found != names.end()) {
      app = commands[found - names.begin()];
      continue;
    }
    const std::optional<std::string_view> meant = nearest(word, names);
    return fail(Fault::invalid, "there is no command '{}'; {}", printable(word),
                meant ? fmt::format("did you mean '{}'?", *meant) : "see 'unclone --help'");
  }
  return {};
}

Outline outline_of(const CLI::App& app) {
  Outline outline{app.get_name(), app.get_description()};
  const std::string footer = app.get_footer();
  for (const std::string_view line : split(footer, '\n')) {
    if (line.starts_with(' ')) outline.examples.emplace_back(trim(line));
  }
  for (const CLI::Option* const option : app.get_options()) {
    std::vector<std::string> names;
    for (const std::string& name : option->get_snames()) names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    if (names.empty()) names.push_back(option->get_name());
    outline.options.push_back({std::move(names), option->get_description(),
                               option->get_items_expected_max() > 0, option->get_required(),
                               option->get_expected_max() > 1, referent_of(*option)});
  }
  for (const CLI::App* const command : app.get_subcommands({}))
    outline.commands.push_back(outline_of(*command));
  return outline;
}

/// What the build and the shells ask for. People do not, so the help leaves these out.
std::optional<std::string> answer_for_a_program(const CLI::App& app, std::span<char*> words) {
  const std::string_view question = words.size() > 1 ? words[1] : "";
  if (question == "--manual-page") return manual_page(outline_of(app));
  const bool asks_daemon = question == "--complete-with-names";
  if (question != "--complete" && !asks_daemon) return std::nullopt;
  const std::vector<std::string> typed(words.begin() + 2, words.end());
  std::string lines;
  const Completions found = completions(outline_of(app), typed);
  for (const std::string& word : found.words) lines += word + "\n";
  if (asks_daemon && found.referent != Referent::nothing) {
    for (const std::string& name : known_names(found.referent, typed.back())) lines += name + "\n";
  }
  return lines;
}

}  // namespace

Argument Argument::optional() const {
  return Argument(*option_->required(false));
}

Argument Argument::refers_to(Referent referent) const {
  return Argument(
      *option_->type_name(std::string(kReferentNames.at(static_cast<std::size_t>(referent)))));
}

Subcommand Subcommand::add(const std::string& name, const std::string& summary,
                           const std::string& example) const {
  CLI::App* const command = app_->add_subcommand(name, summary);
  command->require_subcommand(0)->footer("Example:\n  unclone " + example);
  if (app_->get_parent() != nullptr) app_->footer(app_->get_footer() + "\n  unclone " + example);
  return {*command, *chosen_};
}

Subcommand Subcommand::add_group(const std::string& name, const std::string& summary) const {
  CLI::App* const group = app_->add_subcommand(name, summary);
  return {*group->require_subcommand(1)->footer("Examples:"), *chosen_};
}

void Subcommand::flag(const std::string& name, bool& value, const std::string& help) const {
  app_->add_flag(name, value, help);
}

Argument Subcommand::text(const std::string& name, std::string& value,
                          const std::string& help) const {
  CLI::Option* const option = app_->add_option(name, value, help)->capture_default_str();
  option->transform([name](const std::string& word) { return value_for(name, word); });
  return Argument(*option->required(option->get_positional() && value.empty()));
}

void Subcommand::number(const std::string& name, std::size_t& value, std::size_t least,
                        std::size_t most, const std::string& help) const {
  CLI::Option* const option = app_->add_option(name, value, help)->check(CLI::Range(least, most));
  if (value >= least) option->capture_default_str();
}

Argument Subcommand::list(const std::string& name, std::vector<std::string>& values,
                          const std::string& help) const {
  // Taken from the raw words: CLI11's own conversion gives "{}" a meaning of its own.
  CLI::Option* const option = app_->add_option(
      name,
      [name, &values](const CLI::results_t& words) {
        values.clear();
        for (const std::string& word : words) values.push_back(value_for(name, word));
        return true;
      },
      help);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->type_name("TEXT");
  if (option->get_positional()) option->expected(1, 1 << 20)->allow_extra_args()->required();
  return Argument(*option);
}

Argument Subcommand::sandbox(std::string& value) const {
  return text("id", value, "The sandbox's name, its ID or the start of that")
      .refers_to(Referent::sandbox);
}

void Subcommand::command_line(std::vector<std::string>& words) const {
  list("command", words, "The command and its arguments, after --").optional();
  app_->parse_complete_callback([&words] {
    if (words.empty()) throw CLI::RequiredError("A command after --");
  });
}

void Subcommand::on_chosen(Action action) const {
  app_->final_callback([chosen = chosen_, action = std::move(action)] { *chosen = action; });
}

Result<int> run_command_line(int argc, char** argv, void (*declare)(const Subcommand&)) {
  CLI::App app(
      "Unclone runs microVM sandboxes from snapshots, and makes each a machine of its own.",
      "unclone");
  app.set_version_flag("--version", "unclone " UNCLONE_VERSION);
  app.require_subcommand(1)->footer(
      "Examples:\n  unclone doctor\n  unclone run base -- python3 -c 'print(6 * 7)'");
  const std::span words(argv, argc);
  Action chosen;
  declare(Subcommand(app, chosen));
  if (const std::optional<std::string> answer = answer_for_a_program(app, words)) {
    TRY(print(*answer));
    return kSuccess;
  }
  TRY(check_command_exists(app, words));
  try {
    app.parse(words_to_parse(words));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail(Fault::invalid, "{}; see --help", printable(without_marks(error.what())));
  }
  return chosen();
}

}  // namespace unclone::cli
