#include "net/range.h"

#include <arpa/inet.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/text/text.h"

namespace unclone::net {

std::optional<Range> Range::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const std::size_t slash = text.find('/');
  const std::string address(text.substr(0, slash));
  Range range{.v6 = address.find(':') != std::string::npos};
  if (::inet_pton(range.v6 ? AF_INET6 : AF_INET, address.c_str(), range.bytes.data()) != 1) {
    return std::nullopt;
  }
  range.prefix = range.v6 ? 128 : 32;
  if (slash == std::string_view::npos) return range;
  const auto prefix = parse_number<unsigned>(text.substr(slash + 1));
  if (!prefix || *prefix > range.prefix) return std::nullopt;
  return range.widened(*prefix);
}

Range Range::of(std::span<const std::uint8_t> address) {
  Range range{.v6 = address.size() == 16, .prefix = static_cast<unsigned>(address.size() * 8)};
  std::ranges::copy(address, range.bytes.begin());
  return range;
}

bool Range::contains(const Range& other) const {
  return v6 == other.v6 && prefix <= other.prefix && other.widened(prefix) == *this;
}

Range Range::widened(unsigned shorter) const {
  Range wider{.v6 = v6, .prefix = shorter};
  const unsigned whole = shorter / 8;
  std::copy_n(bytes.begin(), whole, wider.bytes.begin());
  if (shorter % 8 != 0) {
    wider.bytes.at(whole) = static_cast<std::uint8_t>(bytes.at(whole) & (0xff00U >> shorter % 8));
  }
  return wider;
}

std::string Range::address() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(v6 ? AF_INET6 : AF_INET, bytes.data(), text.data(), text.size());
  return text.data();
}

std::string Range::cidr() const {
  return fmt::format("{}/{}", address(), prefix);
}

bool covers(const Ranges& ranges, const Range& range) {
  return std::ranges::any_of(ranges, [&](const Range& outer) { return outer.contains(range); });
}

Ranges outermost(Ranges ranges) {
  std::ranges::sort(ranges);
  Ranges kept;
  for (const Range& range : ranges) {
    if (kept.empty() || !kept.back().contains(range)) kept.push_back(range);
  }
  return kept;
}

}  // namespace unclone::net
