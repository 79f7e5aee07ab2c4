#include <algorithm>
#include <utility>

#include "cli/help/outline.h"

namespace unclone::cli {
namespace {

const OptionOutline* option_with_value(const Outline& command, const std::string& word) {
  const auto found = std::ranges::find_if(command.options, [&](const OptionOutline& option) {
    return option.takes_value && std::ranges::count(option.names, word) > 0;
  });
  return found == command.options.end() ? nullptr : &*found;
}

Referent referent_after(const Outline& command, std::size_t positional_words) {
  for (const OptionOutline& option : command.options) {
    if (option.is_positional() && (option.repeats || positional_words-- == 0))
      return option.referent;
  }
  return Referent::nothing;
}

}  // namespace

Completions completions(const Outline& program, std::span<const std::string> words) {
  if (words.empty()) return {};
  const Outline* command = &program;
  const OptionOutline* waiting = nullptr;
  std::size_t positional_words = 0;
  bool past_dashes = false;
  for (const std::string& word : words.first(words.size() - 1)) {
    if (std::exchange(waiting, nullptr) != nullptr) continue;
    if (!past_dashes && word.size() > 1 && word.starts_with('-')) {
      past_dashes = word == "--";
      waiting = option_with_value(*command, word);
    } else if (command->commands.empty()) {
      ++positional_words;
    } else {
      const auto chosen = std::ranges::find(command->commands, word, &Outline::name);
      if (chosen == command->commands.end()) return {};
      command = &*chosen;
    }
  }
  if (waiting != nullptr) return {.referent = waiting->referent};

  Completions found;
  if (!past_dashes && words.back().starts_with('-')) {
    for (const OptionOutline& option : command->options)
      found.words.insert(found.words.end(), option.names.begin(), option.names.end());
  } else {
    for (const Outline& below : command->commands) found.words.push_back(below.name);
    found.referent = referent_after(*command, positional_words);
  }
  std::erase_if(found.words,
                [&](const std::string& name) { return !name.starts_with(words.back()); });
  return found;
}

}  // namespace unclone::cli
