#include "cli/subcommand.h"

#include <CLI/CLI.hpp>

#include "base/text/text.h"
#include "cli/help/outline.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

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
                               option->get_expected_max() > 1});
  }
  for (const CLI::App* const command : app.get_subcommands({}))
    outline.commands.push_back(outline_of(*command));
  return outline;
}

/// What the build and the shells ask for. People do not, so the help leaves these out.
std::optional<std::string> answer_for_a_program(const CLI::App& app, std::span<char*> words) {
  const std::string_view question = words.size() > 1 ? words[1] : "";
  if (question == "--manual-page") return manual_page(outline_of(app));
  if (question != "--complete") return std::nullopt;
  const std::vector<std::string> typed(words.begin() + 2, words.end());
  std::string lines;
  for (const std::string& word : completions(outline_of(app), typed)) lines += word + "\n";
  return lines;
}

}  // namespace

Subcommand Subcommand::add(const std::string& name, const std::string& summary,
                           const std::string& example) const {
  CLI::App* const command = app_->add_subcommand(name, summary);
  command->require_subcommand(0)->footer("Example:\n  unclone " + example);
  if (app_->get_parent() != nullptr) app_->footer(app_->get_footer() + "\n  unclone " + example);
  return {*command, *invocation_};
}

Subcommand Subcommand::add_group(const std::string& name, const std::string& summary) const {
  CLI::App* const group = app_->add_subcommand(name, summary);
  return {*group->require_subcommand(1)->footer("Examples:"), *invocation_};
}

void Subcommand::flag(const std::string& name, bool& value, const std::string& help) const {
  app_->add_flag(name, value, help);
}

void Subcommand::text(const std::string& name, std::string& value, const std::string& help) const {
  CLI::Option* const option = app_->add_option(name, value, help)->capture_default_str();
  option->required(option->get_positional() && value.empty());
}

void Subcommand::number(const std::string& name, std::size_t& value, std::size_t least,
                        std::size_t most, const std::string& help) const {
  CLI::Option* const option = app_->add_option(name, value, help)->check(CLI::Range(least, most));
  if (value >= least) option->capture_default_str();
}

void Subcommand::list(const std::string& name, std::vector<std::string>& values,
                      const std::string& help) const {
  // Taken from the raw words: CLI11's own conversion gives "{}" a meaning of its own.
  CLI::Option* const option = app_->add_option(
      name,
      [&values](const CLI::results_t& words) {
        values = words;
        return true;
      },
      help);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->type_name("TEXT");
  if (option->get_positional()) option->expected(1, 1 << 20)->allow_extra_args()->required();
}

void Subcommand::command_line(std::vector<std::string>& words) const {
  list("command", words, "The command and its arguments, after --");
  app_->get_option("command")->required(false);
  app_->parse_complete_callback([invocation = invocation_, &words] {
    for (std::string& word : std::exchange(invocation->trailing, {}))
      words.push_back(std::move(word));
    if (words.empty()) throw CLI::RequiredError("A command after --");
  });
}

void Subcommand::on_chosen(Action action) const {
  app_->final_callback(
      [invocation = invocation_, action = std::move(action)] { invocation->action = action; });
}

Result<int> run_command_line(int argc, char** argv, void (*declare)(const Subcommand&)) {
  CLI::App app(
      "Unclone runs microVM sandboxes from snapshots, and makes each a machine of its own.",
      "unclone");
  app.set_version_flag("--version", "unclone " UNCLONE_VERSION);
  app.require_subcommand(1)->footer(
      "Examples:\n  unclone doctor\n  unclone run base -- python3 -c 'print(6 * 7)'");
  const std::span words(argv, argc);
  const auto dashes = std::ranges::find(words, std::string_view("--"));
  Invocation invocation;
  if (dashes != words.end()) invocation.trailing.assign(dashes + 1, words.end());
  declare(Subcommand(app, invocation));
  if (const std::optional<std::string> answer = answer_for_a_program(app, words)) {
    TRY(print(*answer));
    return kSuccess;
  }
  TRY(check_command_exists(app, {words.begin(), dashes}));
  try {
    app.parse(static_cast<int>(dashes - words.begin()), argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail(Fault::invalid, "{}; see --help", printable(error.what()));
  }
  if (!invocation.trailing.empty())
    return fail(Fault::invalid, "this command takes nothing after --");
  return invocation.action();
}

}  // namespace unclone::cli
