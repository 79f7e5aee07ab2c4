#include <algorithm>

#include "cli/help/outline.h"

namespace unclone::cli {
namespace {

bool wants_a_value(const Outline& command, const std::string& word) {
  return word.starts_with('-') &&
         std::ranges::any_of(command.options, [&](const OptionOutline& option) {
           return option.takes_value && std::ranges::count(option.names, word) > 0;
         });
}

}  // namespace

std::vector<std::string> completions(const Outline& program, std::span<const std::string> words) {
  if (words.empty()) return {};
  const Outline* command = &program;
  bool is_a_value = false;
  for (const std::string& word : words.first(words.size() - 1)) {
    if (word == "--") return {};
    is_a_value = !is_a_value && wants_a_value(*command, word);
    if (command->commands.empty() || word.starts_with('-')) continue;
    const auto chosen = std::ranges::find(command->commands, word, &Outline::name);
    if (chosen == command->commands.end()) return {};
    command = &*chosen;
  }
  if (is_a_value) return {};

  std::vector<std::string> found;
  if (words.back().starts_with('-')) {
    for (const OptionOutline& option : command->options)
      found.insert(found.end(), option.names.begin(), option.names.end());
  } else {
    for (const Outline& below : command->commands) found.push_back(below.name);
  }
  std::erase_if(found, [&](const std::string& name) { return !name.starts_with(words.back()); });
  return found;
}

}  // namespace unclone::cli
