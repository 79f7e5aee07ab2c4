#include "api/e2b/builds/expansion.h"

#include <algorithm>

#include "base/text/units.h"

namespace unclone::api::builder {
namespace {

class Expander {
 public:
  Expander(std::string_view text, std::span<const std::string> environment)
      : rest_(text), environment_(environment) {}

  /// To the end of the text, or within braces to the closing one.
  Result<std::string> word(int depth) {
    constexpr int kDeepest = 16;
    if (depth > kDeepest) return fail(Fault::invalid, "${{...}} nests deeper than {}", kDeepest);
    std::string result;
    while (!rest_.empty() && (depth == 0 || rest_.front() != '}')) {
      if (take("${")) {
        result += TRY(braced(depth));
      } else if (take("$")) {
        const std::string_view name = take_name();
        result += name.empty() ? "$" : value_of(name).value_or("");
      } else {
        result += rest_.front();
        rest_.remove_prefix(1);
      }
      if (result.size() > kLargestExpansion)
        return fail(Fault::too_large, "it grows past {}", format_size(kLargestExpansion));
    }
    return result;
  }

 private:
  bool take(std::string_view start) {
    const bool is_there = rest_.starts_with(start);
    if (is_there) rest_.remove_prefix(start.size());
    return is_there;
  }

  std::string_view take_name() {
    constexpr std::string_view kLetters =
        "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (rest_.substr(0, 1).find_first_of(kLetters.substr(0, 10)) == 0) return {};
    const std::string_view name = rest_.substr(0, rest_.find_first_not_of(kLetters));
    rest_.remove_prefix(name.size());
    return name;
  }

  std::optional<std::string_view> value_of(std::string_view name) const {
    for (const std::string_view entry : environment_) {
      if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
        return entry.substr(name.size() + 1);
    }
    return std::nullopt;
  }

  Result<std::string> braced(int depth) {
    const std::string_view name = take_name();
    const std::optional<std::string_view> value = value_of(name);
    const std::string own(value.value_or(""));
    if (!name.empty() && take("}")) return own;
    const bool counts = take(":") ? !own.empty() : value.has_value();
    const bool is_default = take("-");
    if (!name.empty() && (is_default || take("+"))) {
      const std::string other = TRY(word(depth + 1));
      if (take("}")) return counts == is_default ? own : other;
    }
    return fail(Fault::invalid, "after ${{ write NAME}}, NAME:-WORD}} or NAME:+WORD}}");
  }

  std::string_view rest_;
  std::span<const std::string> environment_;
};

}  // namespace

Result<std::string> expand(std::string_view text, std::span<const std::string> environment) {
  return Expander(text, environment).word(0);
}

}  // namespace unclone::api::builder
