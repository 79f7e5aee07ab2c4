// DNS messages from guests and from servers, neither of which is trusted.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/range.h"

namespace unclone::net {

enum class DnsError : std::uint8_t { none = 0, failure = 2, refused = 5 };

/// What a server said about a question.
struct Answer {
  /// The name that was asked for, and the aliases that it led to.
  std::vector<std::string> names;
  /// Of those names only. Sorted, each once.
  Ranges addresses;
  std::chrono::seconds lifetime{};
  /// The server could not or would not say, so another may be asked.
  bool failed = false;
  /// It says that there is no such name.
  bool is_missing = false;
};

class Question {
 public:
  static std::optional<Question> parse(std::string_view message);

  /// For a name's addresses of one family.
  static std::optional<Question> about(const std::string& name, bool v6);

  /// In lower case, without the last dot.
  const std::string& name() const { return name_; }
  /// False for zone transfers, other classes, and names with bytes that no rule could match.
  bool is_ordinary() const { return ordinary_; }

  /// Made anew from the name and the type, so that nothing else of the guest's gets out.
  std::string for_server(std::uint16_t id) const;
  /// Nothing if `reply` is malformed, or answers something else.
  std::optional<Answer> read(std::string_view reply, std::uint16_t id) const;

  /// A reply that `read` accepted, with the guest's own ID and spelling.
  std::string for_guest(std::string reply) const;
  std::string error(DnsError code) const;
  bool wants_ipv4() const;
  /// A reply that has this one IPv4 address, or else no record.
  std::string made_up(const std::optional<Range>& address) const;

 private:
  Question() = default;

  std::uint16_t id_ = 0;
  std::uint16_t flags_ = 0;
  /// The name, type and class as the guest wrote them.
  std::string section_;
  std::string name_;
  bool ordinary_ = false;
  /// From EDNS; 0 without it.
  std::uint16_t datagram_size_ = 0;
  bool wants_signatures_ = false;
};

}  // namespace unclone::net
