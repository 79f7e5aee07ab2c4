#include "net/egress.h"

#include <algorithm>

#include "base/text/text.h"
#include "http/headers.h"
#include "net/range.h"

namespace unclone::net {
namespace {

constexpr std::size_t kLongestName = 253;
constexpr std::size_t kLongestLabel = 63;

/// A program that connects to ::ffff:192.0.2.1 sends IPv4, so that is what a rule must match.
std::optional<Range> parse_unmapped(std::string_view text) {
  const auto range = Range::parse(text);
  if (!range || !Range::parse("::ffff:0:0/96")->contains(*range)) return range;
  return Range::of(std::span(range->bytes).last(4)).widened(range->prefix - 96);
}

bool is_label(std::string_view label) {
  return label.size() <= kLongestLabel && !label.starts_with('-') && !label.ends_with('-') &&
         label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string::npos;
}

bool is_domain(std::string_view name) {
  if (name.empty() || name.size() > kLongestName) return false;
  const auto labels = split(name, '.');
  if (std::ssize(labels) != std::ranges::count(name, '.') + 1) return false;
  // What ends in a number is a mistyped address.
  return std::ranges::all_of(labels, is_label) &&
         labels.back().find_first_not_of("0123456789") != std::string::npos;
}

std::string excerpt_of(std::string_view text) {
  return printable(text.substr(0, 80)) + (text.size() > 80 ? "..." : "");
}

/// Empty if it is none.
std::string canonical_place(std::string_view text) {
  if (const auto range = parse_unmapped(text))
    return range->is_address() ? range->address() : range->cidr();
  std::string name = to_lower(text);
  if (name.ends_with('.')) name.pop_back();
  return is_domain(std::string_view(name).substr(name.starts_with("*.") ? 2 : 0)) ? name : "";
}

}  // namespace

Result<std::string> parse_destination(std::string_view text) {
  const auto [place, port] = http::split_authority(text);
  if (const std::string canonical = canonical_place(place); !canonical.empty())
    return http::join_authority(canonical, port);
  return fail(Fault::invalid,
              "'{}' is not a destination; give an address, a CIDR, example.com or *.example.com, "
              "in ASCII, with or without :PORT, and without a scheme",
              excerpt_of(text));
}

Result<std::string> parse_host(std::string_view text) {
  Result<std::string> host = parse_destination(text);
  if (host && host->find('/') == std::string::npos) return host;
  // It quotes nothing, as a URL may hold a password.
  return fail(Fault::invalid,
              "a host is an address, api.example.com or *.example.com, with or without :PORT, and "
              "without a scheme or a path");
}

std::string one_host(std::string_view text) {
  return text.find_first_of("*/") == std::string_view::npos ? canonical_place(text) : "";
}

Result<std::string> parse_range(std::string_view text) {
  if (const auto range = parse_unmapped(text)) return range->cidr();
  return fail(Fault::invalid, "'{}' is not an address or a CIDR, such as 10.1.0.0/16",
              excerpt_of(text));
}

}  // namespace unclone::net
