#include "net/filter/docker.h"

#include <algorithm>

#include "base/io/file.h"
#include "base/process/tool.h"
#include "base/text/text.h"
#include "net/name_space.h"

namespace unclone::net {
namespace {

/// As `iptables -S` prints them.
constexpr std::array<std::string_view, 2> kExceptions{
    "-i unclone+ -m comment --comment unclone -j ACCEPT",
    "-o unclone+ -m conntrack --ctstate RELATED,ESTABLISHED -m comment --comment unclone -j ACCEPT",
};

/// Children start on a thread of their own, so the namespace must be named.
Result<std::string> run_iptables(const Fd& host, const Path& program, const std::string& words) {
  Command command{.arguments = {"nsenter", "--net=/proc/self/fd/3", program.string(), "-w", "5"},
                  .descriptors = {{3, host.get()}}};
  for (const std::string_view word : split(words, ' ')) command.arguments.emplace_back(word);
  return run_tool(std::move(command), 10s);
}

Result<void> set_exceptions_with(const Fd& host, const Path& program, bool wanted) {
  const auto listed = run_iptables(host, program, "-S DOCKER-USER");
  if (!listed) {
    const Fault fault = listed.error().fault;
    if (fault == Fault::timeout || fault == Fault::interrupted) return Failure(listed.error());
    return {};
  }
  // The first line declares the chain. Ours follow the operator's rules, which so still apply.
  const auto lines = split(*listed, '\n');
  auto place = std::ranges::find(lines, "-A DOCKER-USER -j RETURN") - lines.begin();
  for (const std::string_view rule : kExceptions) {
    const bool there = std::ranges::count(lines, fmt::format("-A DOCKER-USER {}", rule)) != 0;
    if (there == wanted) continue;
    TRY(run_iptables(host, program,
                     wanted ? fmt::format("-I DOCKER-USER {} {}", place++, rule)
                            : fmt::format("-D DOCKER-USER {}", rule)));
  }
  return {};
}

}  // namespace

Result<void> set_docker_exceptions(const Fd& host, bool wanted) {
  for (const char* name : {"iptables", "ip6tables"}) {
    if (const auto program = find_program(name)) TRY(set_exceptions_with(host, *program, wanted));
  }
  return {};
}

bool legacy_iptables_in_use(const Fd& host) {
  const auto visit = Visit::to(host);
  const auto tables = read_file("/proc/thread-self/net/ip_tables_names");
  return visit && tables && tables->find("filter") != std::string::npos;
}

}  // namespace unclone::net
