#include "intercept/credential.h"

#include <algorithm>

#include "base/text/text.h"
#include "http/headers.h"

namespace unclone::intercept {
namespace {

bool has_controls(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

/// The more of the host an entry spells out, the more. 0 if it does not match.
std::size_t closeness(std::string_view endpoint, const Site& site) {
  const auto [host, port] = http::split_authority(endpoint);
  if (port != site.port) return 0;
  if (host == site.host) return SIZE_MAX;
  return host.starts_with("*.") && site.host.ends_with(host.substr(1)) ? host.size() : 0;
}

/// An error does not quote it, as it may be the key by mistake.
Result<void> check_variable(std::string_view name) {
  const auto is_of_a_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!std::ranges::all_of(name, is_of_a_name))
    return fail(Fault::invalid, "env is a variable's name, of letters, digits and _");
  for (const std::string_view needed : {"PATH", "HOME", "USER", "SHELL", "SSL_CERT_FILE"}) {
    if (name == needed) return fail(Fault::invalid, "programs need {} for something else", name);
  }
  return {};
}

}  // namespace

std::vector<std::string> Binding::endpoints() const {
  std::vector<std::string> all;
  for (const std::string& entry : hosts) {
    const auto [host, port] = http::split_authority(entry);
    all.push_back(http::join_authority(host, port != 0 ? port : 443));
    if (port == 0 && plain_http) all.push_back(http::join_authority(host, 80));
  }
  return all;
}

Result<Binding> check_binding(Binding binding) {
  for (std::string& method : binding.methods) {
    if (!http::is_token(method)) return fail(Fault::invalid, "a method is a word, such as POST");
    for (char& letter : method) letter = static_cast<char>(std::toupper(letter));
  }
  for (const std::string& path : binding.paths) {
    if (!path.starts_with('/') || has_controls(path) ||
        path.find_first_of("?#* ") != std::string::npos)
      return fail(Fault::invalid, "a path is a prefix such as /v1/chat, with no * and no query");
  }
  for (std::string& place : binding.only_in) place = to_lower(place);
  if (!binding.header.empty()) TRY(check_header(binding.header, binding.prefix));
  if (binding.header.empty() && !binding.prefix.empty())
    return fail(Fault::invalid, "a prefix goes with a header");
  TRY(check_variable(binding.variable));
  for (const std::string& host : binding.hosts) {
    if (http::split_authority(host).second == 80 && !binding.plain_http)
      return fail(Fault::invalid, "port 80 has no TLS, so {} needs plain_http", host);
  }
  for (std::vector<std::string>* list :
       {&binding.hosts, &binding.methods, &binding.paths, &binding.only_in}) {
    std::ranges::sort(*list);
  }
  return binding;
}

Result<void> check_value(std::string_view value) {
  if (value.size() < kShortestValue || value.size() > kLargestValue)
    return fail(Fault::invalid, "a value has from {} to {} bytes", kShortestValue, kLargestValue);
  if (has_controls(value))
    return fail(Fault::invalid, "a value goes into a header, so it is one line of text");
  return {};
}

Result<void> check_header(std::string_view name, std::string_view value) {
  if (!http::is_token(name))
    return fail(Fault::invalid, "a header's name is a word, such as X-Key");
  if (to_lower(name) == "host" || http::end_to_end({{std::string(name), {}}}).empty())
    return fail(Fault::invalid, "the header {} cannot be set", name);
  if (has_controls(value) || value.size() > kLargestValue)
    return fail(Fault::invalid, "{} must be one line of up to {} bytes", name, kLargestValue);
  return {};
}

std::vector<const Credential*> credentials_for(const Credentials& all, const Site& site) {
  std::vector<const Credential*> bound;
  const Credential* rule = nullptr;
  std::size_t closest = 0;
  for (const Credential& credential : all) {
    std::size_t close = 0;
    for (const std::string& endpoint : credential.binding.endpoints())
      close = std::max(close, closeness(endpoint, site));
    if (close == 0 || (!site.is_tls && !credential.binding.plain_http)) continue;
    if (!credential.name.empty()) {
      bound.push_back(&credential);
    } else if (close > closest) {
      closest = close;
      rule = &credential;
    }
  }
  if (rule != nullptr) bound.push_back(rule);
  return bound;
}

}  // namespace unclone::intercept
