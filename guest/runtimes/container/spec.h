// Where the hooks go in the files of the OCI runtime specification: a container's config.json, and
// the description of one more process for it.
//
// They are mounted below /dev and named by LD_PRELOAD, as anything else would leave a trace in the
// container's files, and so in an image that is made of them.
#pragma once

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
