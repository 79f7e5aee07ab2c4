// Where the hooks go in the files of the OCI runtime specification: a container's config.json, and
// the description of one more process for it.
//
// They are mounted below /dev and named by LD_PRELOAD, as anything else would leave a trace in the
// container's files, and so in an image that is made of them.
#pragma once

#include <array>

#include "container/json.h"
#include "hook.h"

namespace unclone::runtimes::spec {

/// `text` is to go before the byte at `place`. With no place, nothing is to be done.
struct Insertion {
  const char* place = nullptr;
  std::string_view text;
};

inline bool has_text(std::string_view whole, std::string_view part) {
  return ::memmem(whole.data(), whole.size(), part.data(), part.size()) != nullptr;
}

/// A process with no variables at all gets none.
inline Insertion plan_variable(std::string_view process) {
  const std::string_view list = json::member(process, R"("env")");
  if (!list.starts_with('[')) return {};
  Insertion insertion;
  std::string_view users;
  json::Items variables(list);
  for (std::string_view entry = variables.next(); !entry.empty(); entry = variables.next()) {
    if (entry == R"("UNCLONE_HOOKS=off")") return {};
    if (entry.starts_with(R"("LD_PRELOAD=)")) users = entry;
    insertion = {&list.back(),
                 R"(,"LD_PRELOAD=)" UNCLONE_PRELOADS(UNCLONE_HOOKS_IN_CONTAINER) R"(")"};
  }
  if (users.empty()) return insertion;
  if (has_text(users, UNCLONE_HOOKS_IN_CONTAINER)) return {};
  return {&users.back(), ":" UNCLONE_PRELOADS(UNCLONE_HOOKS_IN_CONTAINER)};
}

// NOLINTBEGIN(*-macro-usage): they are joined with other literals
/// It exists while containers are to trust what the sandbox does. See src/vm/trust.h.
#define UNCLONE_TRUST_FILE "/run/unclone/trusted.crt"
#define UNCLONE_TRUST_IN_CONTAINER "/dev/unclone/trusted.crt"
#define UNCLONE_TRUSTING(name) ",\"" name "=" UNCLONE_TRUST_IN_CONTAINER "\""
// NOLINTEND(*-macro-usage)

inline constexpr std::array<std::string_view, 5> kTrustEntries = {
    UNCLONE_TRUSTING("SSL_CERT_FILE"), UNCLONE_TRUSTING("CURL_CA_BUNDLE"),
    UNCLONE_TRUSTING("GIT_SSL_CAINFO"), UNCLONE_TRUSTING("NODE_EXTRA_CA_CERTS"),
    UNCLONE_TRUSTING("REQUESTS_CA_BUNDLE")};

/// `entry` is one of those. A process that sets the variable itself keeps its own.
inline Insertion plan_trust(std::string_view process, std::string_view entry) {
  const std::string_view list = json::member(process, R"("env")");
  const std::string_view name(entry.data() + 1, entry.find('='));
  if (!list.starts_with('[') || json::Items(list).next().empty() || has_text(list, name)) return {};
  return {&list.back(), entry};
}

/// The type of the last mount at `destination`. Both have their quotes.
inline std::string_view type_of_mount(std::string_view config, std::string_view destination) {
  std::string_view type;
  json::Items mounts(json::member(config, R"("mounts")"));
  for (std::string_view mount = mounts.next(); !mount.empty(); mount = mounts.next()) {
    if (json::member(mount, R"("destination")") == destination)
      type = json::member(mount, R"("type")");
  }
  return type;
}

inline bool has_hooks(std::string_view config) {
  return !type_of_mount(config, R"(")" UNCLONE_HOOKS_IN_CONTAINER R"(")").empty();
}

inline bool has_trust(std::string_view config) {
  return !type_of_mount(config, R"(")" UNCLONE_TRUST_IN_CONTAINER R"(")").empty();
}

inline constexpr std::string_view kTrustMount =
    R"(,{"type":"bind","options":["bind","ro"],"source":")" UNCLONE_TRUST_FILE
    R"(","destination":")" UNCLONE_TRUST_IN_CONTAINER R"("})";

/// Only a container with a /dev of its own has room for them. The hooks' mount is read-only
/// already.
inline Insertion plan_mounts(std::string_view config) {
  if (type_of_mount(config, R"("/dev")") != R"("tmpfs")" || has_hooks(config)) return {};
  return {
      &json::member(config, R"("mounts")").back(),
      R"(,{"type":"bind","options":["bind"],"source":")" UNCLONE_HOOKS_FOLDER
      R"(","destination":")" UNCLONE_HOOKS_IN_CONTAINER R"("},)"
      R"({"type":"bind","options":["bind","ro","nosuid","nodev"],"source":")" UNCLONE_GENERATION_FILE
      R"(","destination":")" UNCLONE_GENERATION_IN_CONTAINER R"("})"};
}

}  // namespace unclone::runtimes::spec
