// Finding places in a JSON text, without decoding it. What is not JSON gives nothing or some part
// of the text.
#pragma once

#include <algorithm>
#include <string_view>

namespace unclone::runtimes::json {

/// The size of the value that starts `text`, or 0 if it has no end.
inline std::size_t size_of_value(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (in_string && letter == '\\') {
      ++at;
    } else if (letter == '"') {
      in_string = !in_string;
      if (!in_string && depth == 0) return at + 1;
    } else if (in_string) {
      continue;
    } else if (letter == '{' || letter == '[') {
      ++depth;
    } else if (letter == '}' || letter == ']') {
      if (depth <= 1) return at + depth;
      --depth;
    } else if (letter == ',' && depth == 0) {
      return at;
    }
  }
  return 0;
}

/// The values of an array, or the names and values of an object by turns.
class Items {
 public:
  explicit Items(std::string_view container) : rest_(container) {
    if (!rest_.empty()) rest_.remove_prefix(1);
  }

  /// Empty at the end.
  std::string_view next() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n,:"), rest_.size()));
    const std::string_view item(rest_.data(), size_of_value(rest_));
    rest_.remove_prefix(item.size());
    return item;
  }

 private:
  std::string_view rest_;
};

/// `name` has its quotes, as a string that is returned has. Empty if there is no such member.
inline std::string_view member(std::string_view object, std::string_view name) {
  Items items(object);
  for (std::string_view key = items.next(); !key.empty(); key = items.next()) {
    const std::string_view value = items.next();
    if (key == name) return value;
  }
  return {};
}

}  // namespace unclone::runtimes::json
