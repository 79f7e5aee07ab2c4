#include "jail/cell.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/io/sparse.h"
#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "base/random.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "jail/cgroups.h"
#include "jail/confinement.h"
#include "jail/landlock.h"
#include "jail/means.h"
#include "support/testing.h"

namespace unclone::jail {
namespace {

/// Bash stands in for a program that was taken over.
class InACell : public testing::Test {
 protected:
  Cell start(const std::string& script, bool is_confined = true) {
    Command command{.arguments = {"/bin/bash", "--norc", "-c", script},
                    .descriptors = {{0, input.read_end.get()}, {1, said.get()}, {2, said.get()}}};
    return must(is_confined ? Cell::start(command, needs, settings)
                            : Cell::start_unconfined(command, needs));
  }

  /// What it printed, and its status.
  std::string run(const std::string& script, bool is_confined = true) {
    said = must(make_memory_file("said", 0));
    const int status = must(start(script, is_confined).process().wait(60s));
    return fmt::format("{}[{}]", must(read_file(said.proc_path())), status);
  }

  static bool is_root() { return must(Means::of_host()).kind == Means::Kind::root; }

  static bool has_controller(const char* name) {
    return is_root() && Hierarchies::of_host().parents.contains(name);
  }

  static std::string user_of(const Cell& cell) {
    const std::string status = must(read_file(fmt::format("/proc/{}/status", cell.pid())));
    return std::string(split(std::string_view(status).substr(status.find("Uid:")), '\t').at(1));
  }

  Settings settings;
  WorkFolder folder = test_folder();
  Pipe input = must(Pipe::create());
  Fd said = must(make_memory_file("said", 0));
  Needs needs{.folder = folder.path(),
              .installed = must(files_of_program("/bin/bash")),
              .limits = {.memory = 64 * kMiB, .threads = 8, .file_size = kMiB}};
};

TEST_F(InACell, NoProcessCanBeStarted) {
  EXPECT_EQ(run("(:); exit", false), "[0]");
  EXPECT_THAT(run("(:); exit"), HasSubstr("fork: Function not implemented"));
}

TEST_F(InACell, ItCannotLeaveTheFolderByWhichItIsFound) {
  EXPECT_EQ(run("cd /", false), "[0]");
  EXPECT_THAT(run("cd /"), HasSubstr("Function not implemented"));
}

TEST_F(InACell, OnlyWithTheHostsNetworkCanASocketBeMade) {
  // Connecting a UDP socket sends nothing.
  const std::string script = "exec 5<>/dev/udp/127.0.0.1/9";
  EXPECT_THAT(run(script), HasSubstr("socket: Function not implemented"));
  needs.network = Network::host;
  EXPECT_EQ(run(script), "[0]");
}

TEST_F(InACell, AFileCannotGrowPastItsLimit) {
  needs.writable = {folder / "file"};
  must(write_file(folder / "file", ""));
  EXPECT_EQ(run("printf %1000000s x >file"), "[0]");
  EXPECT_NE(run("printf %2000000s x >file"), "[0]");
  EXPECT_EQ(std::filesystem::file_size(folder / "file"), kMiB);
}

TEST_F(InACell, AProgramPastItsMemoryIsKilled) {
  if (!has_controller("memory") || split(must(read_file("/proc/swaps")), '\n').size() > 1) {
    GTEST_SKIP() << "this needs root, memory cgroups and a host without swap";
  }
  const std::string script = "printf -v text %16000000s x";
  EXPECT_EQ(run(script), "[0]");
  needs.limits.memory = 8 * kMiB;
  EXPECT_EQ(run(script), "[137]");
}

TEST_F(InACell, AProgramPastItsCpuIsHeldBack) {
  if (!has_controller("cpu")) GTEST_SKIP() << "this needs root and CPU cgroups";
  needs.limits.cpu = 20;
  const Cell cell = start("while :; do :; done");
  const Path counts =
      Hierarchies::of_host().parents.at("cpu") / ("unclone-" + user_of(cell)) / "cpu.stat";
  const Deadline deadline = 30s;
  while (must(read_file(counts)).find("nr_throttled 0") != std::string::npos) {
    ASSERT_FALSE(deadline.passed());
    must(back_off(20ms));
  }
  EXPECT_THAT(must(read_file(counts)), HasSubstr("nr_throttled"));
}

TEST_F(InACell, ATenantGetsNoMoreOfABusyCoreByHavingMoreCells) {
  if (!has_controller("cpu")) GTEST_SKIP() << "this needs root and CPU cgroups";
  const auto time_used = [](const Cell& cell) {
    return std::stod(must(read_file(fmt::format("/proc/{}/schedstat", cell.pid())))) / 1e9;
  };
  cpu_set_t one_core{};
  CPU_SET(::sched_getcpu(), &one_core);
  // The first cell's part of what it and seven of another tenant use.
  const auto part_of_first = [&](const std::string& first, const std::string& other) {
    std::vector<Cell> cells;
    for (settings.tenant = first; cells.size() < 8; settings.tenant = other) {
      const pid_t pid = cells.emplace_back(start("read; while :; do :; done")).pid();
      EXPECT_EQ(::sched_setaffinity(pid, sizeof one_core, &one_core), 0);
    }
    must(input.write_end.write_all(std::string(cells.size(), '\n')));
    double total = 0;
    for (const Deadline deadline = 60s; total < 1 && !deadline.passed(); must(back_off(50ms))) {
      total = 0;
      for (const Cell& cell : cells) total += time_used(cell);
    }
    return time_used(cells.front()) / total;
  };
  EXPECT_LT(part_of_first("", ""), 0.25);
  EXPECT_GT(part_of_first(std::to_string(random_number()), std::to_string(random_number())), 0.35);
}

TEST_F(InACell, ATenantsCgroupLastsAsLongAsItsCellsHoweverTheyComeAndGo) {
  if (!has_controller("cpu")) GTEST_SKIP() << "this needs root and CPU cgroups";
  settings.tenant = "../" + std::to_string(random_number());
  std::optional<Cell> cell = start("read");
  const std::string claim = must(read_file(Path(kClaims) / user_of(*cell)));
  const std::size_t name = claim.find("/unclone-tenant-");
  ASSERT_NE(name, std::string::npos);
  const std::size_t line = claim.rfind('\n', name) + 1;
  const Path tenants = claim.substr(line, claim.find('/', name + 1) - line);
  EXPECT_TRUE(run("exit") == "[0]" && path_exists(tenants));
  cell.reset();
  must(in_parallel(60, 3, [&](std::size_t /*number*/) {
    return without_value(start("exit").process().wait(60s));
  }));
  EXPECT_FALSE(path_exists(tenants));
}

TEST_F(InACell, AnIdIsKeptFromASweepUntilItsCellIsDropped) {
  if (!is_root()) GTEST_SKIP() << "this needs root";
  std::optional<Cell> cell = start("exec 31<&-; read");
  const Path claim = Path(kClaims) / user_of(*cell);
  sweep();
  EXPECT_TRUE(path_exists(claim));
  cell.reset();
  EXPECT_FALSE(path_exists(claim));
}

TEST_F(InACell, AnInstalledFileThatOnlyWeCanReadIsReadableAndStaysPrivate) {
  must(write_file(folder / "password", "open sesame"));
  needs.installed.push_back(folder / "password");
  EXPECT_EQ(run("read -r line <password; echo -n $line"), "open sesame[0]");
  EXPECT_EQ(std::filesystem::status(folder / "password").permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

TEST_F(InACell, WithoutPrivilegeLandlockClosesOtherFiles) {
  if (landlock_version() == 0) GTEST_SKIP() << "this kernel has no Landlock";
  needs.readable = {folder / "given"};
  for (const char* name : {"given", "secret"}) must(write_file(folder / name, "x\n"));
  const Fd rules = must(make_landlock_rules(needs, {}));
  const auto status_of = [&](const std::string& file, bool is_bound) {
    const auto enter = [&] {
      const bool done = ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && (!is_bound || obey(rules));
      return done ? nullptr : "apply Landlock";
    };
    Child child = must(Child::spawn({.arguments = {"/bin/bash", "--norc", "-c", ": <" + file},
                                     .directory = folder.path(),
                                     .enclosure = Enclosure{.enter = enter}}));
    return must(child.wait(60s));
  };
  EXPECT_EQ(status_of("given", true), 0);
  for (const std::string& file :
       {std::string("secret"), fmt::format("/proc/{}/environ", ::getpid())}) {
    EXPECT_EQ(status_of(file, false), 0) << file;
    EXPECT_EQ(status_of(file, true), 1) << file;
  }
}

}  // namespace
}  // namespace unclone::jail
