#include "intercept/echo_mask.h"

#include <algorithm>
#include <cstring>

#include "base/text/base64.h"
#include "base/text/text.h"
#include "http/message.h"

namespace unclone::intercept {
namespace {

/// The characters of base64 that two bytes reach into.
constexpr std::size_t kMargin = 3;

bool is_base64_digit(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '+' || letter == '/' || letter == '-' ||
         letter == '_';
}

std::string with_backslashes(std::string_view text, std::string_view escaped) {
  std::string result;
  for (const char letter : text) {
    if (escaped.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

}  // namespace

EchoMask::EchoMask() {
  for (std::size_t letter = 0; letter < in_a_word_.size(); ++letter)
    in_a_word_.at(letter) = is_base64_digit(static_cast<unsigned char>(letter));
}

void EchoMask::add(std::string_view value) {
  add_form(std::string(value), false);
  add_form(to_lower(value), false);
  add_form(http::percent_encode(value), false);
  add_form(with_backslashes(value, R"("\)"), false);
  add_form(with_backslashes(value, R"("\/)"), false);
  // Within other text, only its whole groups of three bytes are sure to look the same.
  for (std::size_t skip = 0; skip < 3 && skip + 6 <= value.size(); ++skip) {
    std::string digits = to_base64(value.substr(skip, (value.size() - skip) / 3 * 3));
    add_form(digits, true);
    std::ranges::replace(digits, '+', '-');
    std::ranges::replace(digits, '/', '_');
    add_form(std::move(digits), true);
  }
}

void EchoMask::add_form(std::string text, bool is_base64) {
  Secret form = Secret::take(text);
  const auto is_same = [&](const Form& old) { return old.text.reveal() == form.reveal(); };
  if (form.reveal().empty() || std::ranges::any_of(forms_, is_same)) return;
  for (const unsigned char letter : form.reveal()) in_a_word_.at(letter) = true;
  longest_ = std::max(longest_, form.reveal().size());
  forms_.push_back({std::move(form), is_base64});
}

bool EchoMask::apply(std::string& text, std::size_t end) const {
  // All are found before any is overwritten, as two may overlap.
  std::vector<std::pair<std::size_t, std::size_t>> copies;
  for (const Form& form : forms_) {
    const std::string_view sought = form.text.reveal();
    const std::size_t margin = form.is_base64 ? kMargin : 0;
    for (std::size_t from = 0; from < text.size();) {
      const void* const found =
          ::memmem(&text[from], text.size() - from, sought.data(), sought.size());
      if (found == nullptr) break;
      const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
      std::size_t first = at;
      std::size_t last = from = at + sought.size();
      while (first > 0 && at - first < margin && is_base64_digit(text[first - 1])) --first;
      while (last < text.size() && last - from < margin && is_base64_digit(text[last])) ++last;
      if (first < end) copies.emplace_back(first, last - first);
    }
  }
  for (const auto& [first, size] : copies) text.replace(first, size, size, '*');
  return !copies.empty();
}

std::size_t EchoMask::start_of_tail(std::string_view text) const {
  std::size_t start = text.size();
  while (!is_empty() && start > 0 && text.size() - start < longest_ + (2 * kMargin) &&
         in_a_word_.at(static_cast<unsigned char>(text[start - 1]))) {
    --start;
  }
  return start;
}

bool MaskedStream::feed(std::string_view piece, bool flush, std::string& out) {
  held_ += piece;
  const std::size_t end = flush ? held_.size() : mask_->start_of_tail(held_);
  const bool found = mask_->apply(held_, end);
  out.append(held_, 0, end);
  held_.erase(0, end);
  return found;
}

}  // namespace unclone::intercept
