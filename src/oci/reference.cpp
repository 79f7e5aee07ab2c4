#include "oci/reference.h"

#include <algorithm>

#include "base/text/text.h"
#include "oci/bounds.h"

namespace unclone::oci {
namespace {

constexpr std::string_view kRegistryPrefix = "docker://";
constexpr std::string_view kLayoutPrefix = "oci:";
constexpr std::string_view kArchivePrefix = "docker-archive:";

/// Whether `text` has only lower-case letters, digits and `others`.
bool made_of(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') ||
           others.find(c) != std::string_view::npos;
  });
}

bool is_host(std::string_view host) {
  const std::size_t colon = host.find(':');
  return made_of(host.substr(0, colon), ".-") &&
         (colon == std::string_view::npos || parse_number<std::uint16_t>(host.substr(colon + 1)));
}

bool is_repository(std::string_view name) {
  return made_of(name, "._-/") && name.size() <= 255 && !name.starts_with('/') &&
         !name.ends_with('/') && name.find("//") == std::string_view::npos &&
         std::ranges::all_of(split(name, '/'),
                             [](std::string_view part) { return made_of(part.substr(0, 1), ""); });
}

Result<Reference> parse_local(Reference::Transport transport, std::string_view text,
                              const Path& folder) {
  std::string path;
  for (; !text.empty() && text.front() != ':'; text.remove_prefix(1)) {
    if (text.starts_with("\\:") || text.starts_with("\\\\")) text.remove_prefix(1);
    path += text.front();
  }
  if (path.empty()) return fail(Fault::invalid, "the image's path is missing");
  if (text == ":") return fail(Fault::invalid, "the image's tag is missing after the colon");
  std::error_code error;
  const Path place = std::filesystem::absolute(folder / path, error).lexically_normal();
  if (error) return system_failure(error.value(), "find the image's folder");
  return Reference{transport, place.string(), std::string(text.substr(text.empty() ? 0 : 1))};
}

}  // namespace

Result<RemoteName> RemoteName::parse(std::string_view place) {
  // The messages quote nothing, as a mistaken name may have a password in it.
  RemoteName name{.host = "docker.io", .tag = "latest"};
  if (const std::size_t at = place.find('@'); at != std::string_view::npos) {
    const Result<Sha256> digest = Sha256::parse(place.substr(at + 1));
    if (!digest) {
      return fail(Fault::invalid, "after '@', an image's name takes sha256: and 64 hex digits");
    }
    name.digest = *digest;
    place = place.substr(0, at);
  }
  if (const std::size_t slash = place.find('/'); slash != std::string_view::npos) {
    const std::string_view first = place.substr(0, slash);
    if (first == "localhost" || !made_of(first, "_-")) {
      name.host = to_lower(first);
      place.remove_prefix(slash + 1);
    }
  }
  const std::size_t colon = place.find(':');
  if (colon != std::string_view::npos) name.tag = place.substr(colon + 1);
  name.repository = place.substr(0, colon);
  if (!is_host(name.host) || !is_repository(name.repository) ||
      !made_of(to_lower(name.tag), "._-") || name.tag.size() > 128) {
    return fail(Fault::invalid, "write docker://HOST/NAME:TAG, with NAME in lower case");
  }
  if (name.host == "index.docker.io") name.host = "docker.io";
  if (name.host == "docker.io" && name.repository.find('/') == std::string::npos) {
    name.repository.insert(0, "library/");
  }
  return name;
}

Result<Reference> Reference::parse(std::string_view text, const Path& folder) {
  if (text.size() > kLongestPath || text.find('\0') != std::string_view::npos) {
    return fail(Fault::invalid, "an image's name has at most {} bytes, and no NUL", kLongestPath);
  }
  if (text.starts_with(kRegistryPrefix)) {
    text.remove_prefix(kRegistryPrefix.size());
    TRY(RemoteName::parse(text));
    return Reference{Transport::registry, std::string(text)};
  }
  if (text.starts_with(kLayoutPrefix)) {
    return parse_local(Transport::layout, text.substr(kLayoutPrefix.size()), folder);
  }
  if (text.starts_with(kArchivePrefix)) {
    return parse_local(Transport::archive, text.substr(kArchivePrefix.size()), folder);
  }
  return fail(Fault::invalid, "an image is docker://NAME, oci:FOLDER or docker-archive:FILE");
}

std::string Reference::text() const {
  if (transport == Transport::registry) return std::string(kRegistryPrefix) + place;
  std::string written(transport == Transport::layout ? kLayoutPrefix : kArchivePrefix);
  for (const char c : place) {
    if (c == ':' || c == '\\') written += '\\';
    written += c;
  }
  return tag.empty() ? written : written + ":" + tag;
}

std::string Reference::registry_host() const {
  if (transport != Transport::registry) return {};
  const Result<RemoteName> name = RemoteName::parse(place);
  return name ? name->host : std::string();
}

}  // namespace unclone::oci
