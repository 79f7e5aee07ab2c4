// Adds our agent to every JVM that the JDK's launcher starts: java, javac and the other tools.
//
// JAVA_TOOL_OPTIONS would do the same, but the JVM announces it, and it is the user's to set.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "hook.h"

#pragma weak dlsym

#define UNCLONE_JVM_AGENT UNCLONE_HOOK_FILE("jvm.so")

namespace unclone::runtimes::jvm {
namespace {

/// With an agent the JVM refuses to write a class-data archive, or to read an ahead-of-time cache.
/// From Java 24 on any archive may be such a cache, and a file of options might ask for anything.
bool excludes_agents(const char* options, const char* version) {
  if (options == nullptr) return false;
  const auto mentions = [&](const char* mark) { return std::strstr(options, mark) != nullptr; };
  constexpr std::array kMarks{
      "-Xshare:dump",          "DumpSharedSpaces",
      "ArchiveClassesAtExit",  "AutoCreateSharedArchive",
      "RecordDynamicDumpInfo", "-XX:AOT",
      "-XX:VMOptionsFile",     "-XX:Flags",
  };
  return std::ranges::any_of(kMarks, mentions) ||
         (mentions("-XX:SharedArchiveFile") && std::strcmp(version, "24") >= 0);
}

/// The launcher has already put @files and JDK_JAVA_OPTIONS among the arguments.
bool can_load_agent(int argc, const char** argv, const char* version) {
  const auto excludes = [&](const char* options) { return excludes_agents(options, version); };
  // NOLINTBEGIN(concurrency-mt-unsafe): the launcher has one thread so far
  if (std::any_of(argv, argv + argc, excludes) || excludes(std::getenv("JAVA_TOOL_OPTIONS")) ||
      excludes(std::getenv("_JAVA_OPTIONS"))) {
    note_gap("a JVM option rules out agents");
    return false;
  }
  // NOLINTEND(concurrency-mt-unsafe)
  return ::access(UNCLONE_JVM_AGENT, R_OK) == 0;
}

}  // namespace

/// Takes the place of libjli's function, which the launcher's `main` ends by calling.
UNCLONE_EXPORT int JLI_Launch(int argc, const char** argv, int tool_argc, const char** tool_argv,
                              int class_path_count, const char** class_path, const char* version,
                              const char* short_version, const char* program, const char* launcher,
                              uint8_t is_tool, uint8_t expands_wildcards, uint8_t is_windowed,
                              int ergonomics) {
  auto* const launch = reinterpret_cast<decltype(&JLI_Launch)>(::dlsym(RTLD_NEXT, "JLI_Launch"));
  if (launch == nullptr) return EXIT_FAILURE;

  const char** extended = nullptr;
  // On musl, or with some LD_LIBRARY_PATH, the launcher executes itself again with these arguments.
  const bool has_agent = argc > 1 && std::strstr(argv[1], UNCLONE_JVM_AGENT) != nullptr;
  if (argc > 0 && !has_agent && can_load_agent(argc, argv, version)) {
    extended = static_cast<const char**>(std::calloc(argc + 2, sizeof *argv));
  }
  if (extended != nullptr) {
    extended[0] = argv[0];
    // A tool hands to its JVM only what follows -J.
    extended[1] =
        UNCLONE_AROUND_HOOKS("-J-agentpath:", "/jvm.so") + (is_tool != 0 ? 0 : std::strlen("-J"));
    std::copy(argv + 1, argv + argc, extended + 2);
    argv = extended;
    ++argc;
  }
  // The launcher keeps pointers into its arguments, so the list is never freed.
  return launch(argc, argv, tool_argc, tool_argv, class_path_count, class_path, version,
                short_version, program, launcher, is_tool, expands_wildcards, is_windowed,
                ergonomics);
}

}  // namespace unclone::runtimes::jvm
