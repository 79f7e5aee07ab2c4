// A value that the host adds to a guest's requests, and where it may go.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::intercept {

/// A shorter value could not be told from the other text of an answer.
inline constexpr std::size_t kShortestValue = 8;
inline constexpr std::size_t kLargestValue = std::size_t{8} << 10;
inline constexpr std::size_t kMostEntries = 64;

/// Stored: fields may only be appended.
struct Binding {
  /// Each is a name, "*.NAME" or an address, with or without a port.
  std::vector<std::string> hosts;
  /// Each of these lists allows everything if it is empty.
  std::vector<std::string> methods;
  std::vector<std::string> paths;
  /// The headers and parameters, in lower case, in which the placeholder is replaced.
  std::vector<std::string> only_in;
  /// This header is set in every request, to `prefix` and the value.
  std::string header;
  std::string prefix;
  /// It holds the placeholder in the guest.
  std::string variable;
  bool plain_http = false;

  /// The hosts, each with a port.
  std::vector<std::string> endpoints() const;
  bool operator==(const Binding&) const = default;
};

/// Checks all but the hosts' form, and puts the rest into one spelling.
Result<Binding> check_binding(Binding binding);
/// An error never shows the value.
Result<void> check_value(std::string_view value);

/// Stored: fields may only be appended.
struct SecretHeader {
  std::string name;
  Secret value;
};
/// Refuses a header that says where a request goes, or where it ends.
Result<void> check_header(std::string_view name, std::string_view value);

/// One server, as a connection names it.
struct Site {
  /// A name in lower case, or an address.
  std::string host;
  std::uint16_t port = 0;
  bool is_tls = false;
};

struct Credential {
  /// Empty for a sandbox's own rule for headers. Of those, only the closest to a host applies.
  std::string name;
  Binding binding;
  /// It takes the place of the name's placeholder.
  Secret value;
  std::vector<SecretHeader> headers;
  /// What no answer may bring into the guest.
  std::vector<Secret> hidden;
  /// The IDs under which a use is counted.
  std::vector<std::string> counted;
  /// If there is one, it is the answer to each request that the credential applies to.
  std::string problem;
};
using Credentials = std::vector<Credential>;

/// Those that are bound to the site.
std::vector<const Credential*> credentials_for(const Credentials& all, const Site& site);

}  // namespace unclone::intercept
