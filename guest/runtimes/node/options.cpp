#include "node/options.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "hook.h"

namespace unclone::runtimes {
namespace {

/// Programs that merely embed Node give NODE_OPTIONS meanings of their own.
bool is_node_itself() {
  std::array<char, PATH_MAX> path{};
  if (::readlink("/proc/self/exe", path.data(), path.size() - 1) <= 0) return false;
  const char* const name = ::strrchr(path.data(), '/');
  return name != nullptr && (::strcmp(name, "/node") == 0 || ::strcmp(name, "/nodejs") == 0);
}

/// With these options, a script that the user did not name is a fatal error.
bool forbids_scripts(const char* options) {
  constexpr std::array kWords = {"--permission",          "--experimental-permission",
                                 "--experimental-policy", "-config-file",
                                 "--build-snapshot",      "--snapshot-blob"};
  return std::ranges::any_of(kWords, [&](const char* word) { return ::strstr(options, word); });
}

/// Only glibc passes main's arguments to constructors.
bool arguments_forbid_scripts() {
  FILE* const arguments = ::fopen("/proc/self/cmdline", "re");  // NOLINT(*-owning-memory)
  if (arguments == nullptr) return true;
  bool forbidden = false;
  char* argument = nullptr;
  for (size_t room = 0; !forbidden && ::getdelim(&argument, &room, '\0', arguments) > 0;) {
    forbidden = ::strncmp(argument, "--", 2) == 0 && forbids_scripts(argument);
  }
  ::free(argument);
  (void)::fclose(arguments);  // NOLINT(*-owning-memory)
  return forbidden;
}

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): the program has not started
void require_node_hook() {
  const char* const script = UNCLONE_HOOK_FILE("node.js");
  if (!is_node_itself() || ::access(script, R_OK) != 0) return;
  const char* const users = ::getenv("NODE_OPTIONS");
  if ((users != nullptr && forbids_scripts(users)) || arguments_forbid_scripts()) {
    return note_gap("its options forbid Node to load the hook");
  }
  char* options = nullptr;
  if (::asprintf(&options, "--require %s%s%s", script, users ? " " : "", users ? users : "") < 0) {
    return;
  }
  ::setenv("NODE_OPTIONS", options, 1);
  ::free(options);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace unclone::runtimes
