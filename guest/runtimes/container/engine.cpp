#include "container/engine.h"

#include <array>
#include <climits>
#include <cstdio>

#include "container/spec.h"
#include "file_text.h"

namespace unclone::runtimes {
namespace {

using FilePath = std::array<char, PATH_MAX>;

/// With the variables that the kernel lets a program have, each spelled at its longest.
constexpr long kLargestSpec = 16 << 20;

/// The engines' own supervisors make these files for one use. A user's bundle is never changed, and
/// neither is a step of BuildKit or Buildah.
bool is_run_by_engine() {
  FilePath path{};
  (void)::snprintf(path.data(), path.size(), "/proc/%d/comm", ::getppid());
  const FileText parent(path.data());
  return ::strcmp(parent.get(), "containerd-shim\n") == 0 ||
         ::strcmp(parent.get(), "conmon\n") == 0;
}

struct Arguments {
  explicit Arguments(std::string_view line) {
    constexpr std::string_view kProcess = "--process=";
    for (std::string_view previous; !line.empty();) {
      const std::string_view word = line.data();
      if (word == "create") creates = true;
      if (previous == "--bundle") bundle = word.data();
      if (previous == "--process") process = word.data();
      if (word.starts_with(kProcess)) process = word.data() + kProcess.size();
      line.remove_prefix(std::min(word.size() + 1, line.size()));
      previous = word;
    }
  }

  bool creates = false;
  const char* bundle = nullptr;
  const char* process = nullptr;
};

/// What is to be done to one file, in the order of the places.
class Plan {
 public:
  explicit Plan(std::string_view text) : text_(text) {}

  void add(spec::Insertion insertion) {
    if (!insertion.place) return;
    spec::Insertion* at = steps_.data() + count_++;
    for (; at != steps_.data() && at[-1].place > insertion.place; --at) *at = at[-1];
    *at = insertion;
    added_ += insertion.text.size();
  }

  void add_trust(std::string_view process) {
    for (const std::string_view entry : spec::kTrustEntries) add(spec::plan_trust(process, entry));
  }

  void carry_out(const char* path) {
    add({text_.data() + text_.size()});
    const int file = ::open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0) return;
    // With the room taken beforehand, a full disk cannot leave half a file.
    if (::fallocate(file, FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(text_.size() + added_)) == 0) {
      const char* from = text_.data();
      for (const spec::Insertion* next = steps_.data(); next != steps_.data() + count_; ++next) {
        if (::write(file, from, next->place - from) < 0 ||
            (!next->text.empty() && ::write(file, next->text.data(), next->text.size()) < 0)) {
          break;
        }
        from = next->place;
      }
    }
    ::close(file);
  }

 private:
  std::string_view text_;
  std::array<spec::Insertion, spec::kTrustEntries.size() + 4> steps_{};
  std::size_t count_ = 0;
  std::size_t added_ = 0;
};

void amend_container(const char* bundle) {
  if (::access(UNCLONE_HOOKS_FOLDER "/preload.so", R_OK) != 0 ||
      ::access(UNCLONE_GENERATION_FILE, R_OK) != 0) {
    return;
  }
  FilePath path{};
  (void)::snprintf(path.data(), path.size(), "%s/config.json", bundle);
  const FileText config(path.data(), kLargestSpec);
  const std::string_view process = json::member(config.get(), R"("process")");
  const spec::Insertion variable = spec::plan_variable(process);
  const spec::Insertion mounts = spec::plan_mounts(config.get());
  if (!variable.place || !mounts.place) return;
  Plan plan(config.get());
  plan.add(variable);
  plan.add(mounts);
  if (::access(UNCLONE_TRUST_FILE, R_OK) == 0) {
    plan.add({mounts.place, spec::kTrustMount});
    plan.add_trust(process);
  }
  plan.carry_out(path.data());
}

/// containerd starts the runtime in the container's bundle. Podman keeps the process's file in a
/// folder of that bundle.
bool its_container(bool (*has)(std::string_view), const char* process) {
  const char* const name = ::strrchr(process, '/');
  FilePath above{};
  (void)::snprintf(above.data(), above.size(), "%.*s/../config.json",
                   static_cast<int>(name ? name - process : 0), process);
  const FileText podmans(above.data(), kLargestSpec);
  return has(podmans ? podmans.get() : FileText("config.json", kLargestSpec).get());
}

void amend_process(const char* path) {
  const FileText process(path, kLargestSpec);
  const spec::Insertion variable = spec::plan_variable(process.get());
  if (!variable.place || !its_container(spec::has_hooks, path)) return;
  Plan plan(process.get());
  plan.add(variable);
  if (its_container(spec::has_trust, path)) plan.add_trust(process.get());
  plan.carry_out(path);
}

}  // namespace

void pass_hooks_to_container() {
  if (!is_run_by_engine()) return;
  const FileText line("/proc/self/cmdline");
  const Arguments arguments({line.get(), line.size()});
  if (arguments.creates && arguments.bundle) amend_container(arguments.bundle);
  if (arguments.process) amend_process(arguments.process);
}

}  // namespace unclone::runtimes
