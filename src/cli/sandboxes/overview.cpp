#include "cli/sandboxes/overview.h"

#include <unistd.h>

#include <array>

#include "base/io/wait.h"
#include "base/text/units.h"
#include "cli/display/fitted_table.h"
#include "cli/listing.h"
#include "cli/sandboxes/selection.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

/// "sb_" and eight digits.
constexpr Narrowing kShortId{"id", 11, true};

std::string fitted_text(Table table, std::span<const Narrowing> steps) {
  const std::optional<Screen> screen = screen_at(STDOUT_FILENO);
  if (screen) table = fit_table(std::move(table), screen->columns, steps);
  return format_table(table);
}

/// A tenth of a MiB is noise, and takes two cells.
std::string rough_size(std::uint64_t bytes) {
  return format_size(bytes < 10 * kMiB ? bytes : (bytes + (kMiB / 2)) / kMiB * kMiB);
}

std::string part_of_whole(std::uint64_t part, std::uint64_t whole) {
  return rough_size(part) + '/' + rough_size(whole);
}

/// With a `sign` of -1 the time since then.
std::string time_until(const Json& moment, int sign = 1) {
  const Result<std::int64_t> then = parse_time(plain(moment));
  return then ? format_span(Milliseconds(sign * (*then - wall_clock_ms()))) : "-";
}

struct ListArguments {
  SandboxFilter filter;
  bool quiet = false;
  bool json = false;
};

std::string table_of_sandboxes(const Json& sandboxes) {
  constexpr std::array<Narrowing, 13> kSteps = {{{"labels", 40},
                                                 {"shared"},
                                                 {"age"},
                                                 kShortId,
                                                 {"template", 16},
                                                 {"labels", 12},
                                                 {"template"},
                                                 {"name", 16},
                                                 {"disk"},
                                                 {"memory"},
                                                 {"labels"},
                                                 {"left"},
                                                 {"name", 4}}};
  Table table = {
      {"id", "name", "state", "template", "memory", "disk", "shared", "age", "left", "labels"}};
  for (const Json& one : sandboxes) {
    const std::uint64_t memory = one.at("memory_mib").get<std::uint64_t>() * kMiB;
    table.push_back({plain(one.at("id")), plain(one.value("name", Json())), plain(one.at("state")),
                     plain(one.at("template")),
                     part_of_whole(one.at("private_memory_bytes"), memory),
                     rough_size(one.at("alone_bytes")), rough_size(one.at("shared_bytes")),
                     time_until(one.at("created_at"), -1), time_until(one.at("expires_at")),
                     plain(one.at("labels"))});
  }
  // Two tenants may use one name.
  const auto is_of_another = [&](const Json& one) {
    return one.at("tenant") != sandboxes.at(0).at("tenant");
  };
  if (std::ranges::any_of(sandboxes, is_of_another)) {
    for (std::size_t row = 0; row < table.size(); ++row) {
      table[row].insert(table[row].begin() + 2,
                        row == 0 ? "tenant" : plain(sandboxes.at(row - 1).at("tenant")));
    }
  }
  return fitted_text(std::move(table), kSteps);
}

Result<int> run_ls(const ListArguments& arguments) {
  if (arguments.quiet && arguments.json) return fail(Fault::invalid, "give --quiet or --json");
  const Json sandboxes = TRY(arguments.filter.list(TRY(Client::connect())));
  if (arguments.json) return print_json(sandboxes);
  if (!arguments.quiet) return finish(print(table_of_sandboxes(sandboxes)));
  std::string ids;
  for (const Json& sandbox : sandboxes) ids += printable(plain(sandbox.at("id"))) + '\n';
  return finish(print(ids));
}

struct StatsArguments {
  std::vector<std::string> ids;
  SandboxFilter filter{.state = "running"};
  bool once = false;
  bool json = false;
};

/// One that is removed meanwhile drops out.
Result<Json> watched_sandboxes(const Client& client, const StatsArguments& arguments) {
  if (arguments.ids.empty()) return arguments.filter.list(client);
  Json found = Json::array();
  for (const std::string& id : arguments.ids) {
    if (auto one = TRY(if_found(client.call({"GET", {"sandboxes", id}})))) found.push_back(*one);
  }
  return found;
}

/// The sandbox with its latest sample, whose fields are null until there is one.
Result<Json> usage_of_sandbox(const Client& client, const Json& sandbox) {
  const std::string id = sandbox.at("id");
  Json usage = {
      {"id", id}, {"name", sandbox.value("name", Json())}, {"state", sandbox.at("state")}};
  const Result<Json> stats = client.call({"GET", {"sandboxes", id, "stats"}, {{"last", "1"}}});
  // One sandbox that is gone, or whose node is, must not hide the others.
  if (!stats && stats.error().fault != Fault::not_found &&
      stats.error().fault != Fault::unavailable)
    return Failure(stats.error());
  for (const char* const field : {"time", "cpu_percent", "memory_used_bytes", "memory_total_bytes",
                                  "disk_used_bytes", "disk_total_bytes"}) {
    usage[field] =
        stats && !stats->at("items").empty() ? stats->at("items").back().at(field) : Json();
  }
  return usage;
}

std::string table_of_usage(const Json& rows) {
  constexpr std::array<Narrowing, 6> kSteps = {
      {kShortId, {"name", 16}, {"state"}, {"disk"}, {"name", 4}, {"memory"}}};
  Table table = {{"id", "name", "state", "cpu", "memory", "disk"}};
  for (const Json& row : rows) {
    table.push_back({plain(row.at("id")), plain(row.at("name")), plain(row.at("state"))});
    if (!row.at("time").is_null()) {
      table.back().insert(table.back().end(),
                          {fmt::format("{:.0f}%", row.at("cpu_percent").get<double>()),
                           part_of_whole(row.at("memory_used_bytes"), row.at("memory_total_bytes")),
                           part_of_whole(row.at("disk_used_bytes"), row.at("disk_total_bytes"))});
    }
    table.back().resize(table.front().size(), "-");
  }
  return fitted_text(std::move(table), kSteps);
}

/// The daemon begins to sample a sandbox when it is first asked, so this waits for that.
Result<int> print_usage_once(const Client& client, const StatsArguments& arguments) {
  const auto is_awaited = [](const Json& row) {
    return row.at("state") == "running" && row.at("time").is_null();
  };
  Json rows = TRY(watched_sandboxes(client, arguments));
  for (Json& row : rows) row = TRY(usage_of_sandbox(client, row));
  for (const Deadline patience = 10s;
       std::ranges::any_of(rows, is_awaited) && !patience.passed();) {
    TRY(back_off(250ms));
    for (Json& row : rows) {
      if (is_awaited(row)) row = TRY(usage_of_sandbox(client, row));
    }
  }
  return arguments.json ? print_json(rows) : finish(print(table_of_usage(rows)));
}

/// Only those that fit on the screen are asked about.
Result<std::string> frame_of_usage(const Client& client, const StatsArguments& arguments) {
  constexpr std::size_t kOtherRows = 3;
  const Screen screen = screen_at(STDOUT_FILENO).value_or(Screen());
  const Json sandboxes = TRY(watched_sandboxes(client, arguments));
  Json rows = Json::array();
  while (rows.size() < sandboxes.size() && rows.size() + kOtherRows < screen.rows)
    rows.push_back(TRY(usage_of_sandbox(client, sandboxes.at(rows.size()))));
  const std::size_t hidden = sandboxes.size() - rows.size();
  return table_of_usage(rows) + (hidden == 0 ? "" : fmt::format("and {} more\n", hidden));
}

Result<int> run_stats(const StatsArguments& typed) {
  if (!typed.ids.empty() && !typed.filter.labels.empty())
    return fail(Fault::invalid, "give either sandboxes or --label; see --help");
  const Client client = TRY(Client::connect());
  StatsArguments arguments = typed;
  for (std::string& id : arguments.ids)
    id = plain(TRY(client.call({"GET", {"sandboxes", id}})).at("id"));
  if (arguments.once || arguments.json || !screen_at(STDOUT_FILENO))
    return print_usage_once(client, arguments);
  for (std::string erase;;) {
    const std::string frame = TRY(frame_of_usage(client, arguments));
    TRY(print(erase + frame));
    erase = fmt::format("\033[{}F\033[J", std::ranges::count(frame, '\n'));
    TRY(back_off(1s));
  }
}

}  // namespace

void declare_overview(const Subcommand& unclone) {
  const Subcommand ls = unclone.add("ls", "List sandboxes", "ls --state running --label job=7");
  ListArguments& listed = ls.runs(run_ls);
  ls.text("--state", listed.filter.state, "running, parked or lost");
  ls.text("--template", listed.filter.template_name, "Only those of this template");
  listed.filter.declare_labels(ls);
  ls.flag("-q,--quiet", listed.quiet, "Print only their IDs");
  ls.flag("--json", listed.json, "Print JSON");

  const Subcommand stats = unclone.add(
      "stats", "Watch sandboxes' use of processor, memory and disk", "stats --label job=7");
  StatsArguments& watched = stats.runs(run_stats);
  stats.list("ids", watched.ids, "The sandboxes; by default all that run")
      .optional()
      .refers_to(Referent::sandbox);
  watched.filter.declare_labels(stats);
  stats.flag("--once", watched.once, "Print one table, even on a terminal");
  stats.flag("--json", watched.json, "Print JSON, once");
}

}  // namespace unclone::cli
