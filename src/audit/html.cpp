#include "audit/html.h"

#include <algorithm>

#include "audit/page.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "snapshots/coverage.h"

namespace unclone::audit {
namespace {

/// For all text: guests and users wrote some of it.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

std::string headline(const Report& report) {
  if (!report.check_complete())
    return R"(<p class="headline error">Some probes could not run.</p>)";
  if (const std::vector<std::string> failures = report.failures(); !failures.empty()) {
    return fmt::format(R"(<p class="headline shared">Clones have values in common: {}.</p>)",
                       escaped(join(failures, "; ")));
  }
  if (!report.unmeasured.empty()) {
    return fmt::format(R"(<p class="headline unique">No two clones shared anything that was )"
                       "measured and can be renewed. {} probes were not measured.</p>",
                       report.unmeasured.size());
  }
  return R"(<p class="headline unique">No two clones shared anything that was to be renewed.</p>)";
}

std::string mode_cards(const Report& report) {
  std::string cards;
  for (std::size_t mode = 0; mode < report.modes.size(); ++mode) {
    const std::size_t shared = report.probes_judged(Verdict::shared, mode).size();
    const std::size_t judged = shared + report.probes_judged(Verdict::unique, mode).size();
    cards += fmt::format(
        R"(<div class="card"><h3>{}{}</h3><p><b class="{}">{}</b> of {} probes shared</p>)"
        "<p class=\"about\">{}</p></div>\n",
        escaped(report.modes[mode]->name),
        report.modes[mode]->is_control() ? " <small>control</small>" : "",
        shared == 0 ? "good" : "bad", shared, judged, escaped(report.modes[mode]->about));
  }
  return cards;
}

std::string cell(const Finding& finding) {
  const std::string verdict = name_of(finding.verdict);
  std::string html =
      fmt::format(R"(<td class="{0}"><b>{1}</b> {0})", verdict, escaped(figure_of(finding)));
  if (!finding.error.empty()) html += fmt::format("<samp>{}</samp>", escaped(finding.error));
  if (!finding.samples.empty()) {
    html += fmt::format(R"(<samp class="values">{}</samp>)", escaped(join(finding.samples, "\n")));
  }
  return html + "</td>";
}

std::string matrix(const Report& report) {
  std::string html = "<thead><tr><th>Probe</th>";
  for (const Mode* const mode : report.modes)
    html += fmt::format("<th>{}</th>", escaped(mode->name));
  html += "</tr></thead>\n";
  std::string_view topic;
  for (const Row& row : report.rows) {
    if (std::exchange(topic, row.probe.topic) != row.probe.topic) {
      html += fmt::format(R"(<tr class="topic"><th colspan="{}">{}</th></tr>)",
                          report.modes.size() + 1, escaped(topic));
    }
    // A user's command may hold a secret, as its output may.
    const bool is_users = row.probe.source == Source::command;
    html += fmt::format(R"(<tr><th><code>{}</code><span class="about">{}</span></th>)",
                        escaped(row.probe.name),
                        is_users ? "A digest of its output" : escaped(row.probe.about));
    for (const Finding& finding : row.findings) html += cell(finding);
    html += "</tr>\n";
  }
  return html;
}

/// The area under "how many clones share this draw", in a box of 1,000 by 100.
std::string window_area(const Finding& finding, std::size_t clones) {
  const std::vector<std::size_t>& counts = finding.shared_at;
  std::string path = "M0 100";
  for (std::size_t at = 0; at < counts.size(); ++at) {
    if (at > 0 && counts[at] == counts[at - 1]) continue;
    path += fmt::format(
        "H{:.1f}V{:.1f}", 1000 * static_cast<double>(at) / static_cast<double>(counts.size()),
        100 - (100 * static_cast<double>(counts[at]) / static_cast<double>(clones)));
  }
  return path + "H1000V100Z";
}

std::string window_plots(const Report& report) {
  const auto row = std::ranges::find(report.rows, Nature::window,
                                     [](const Row& one) { return one.probe.nature; });
  std::string html;
  for (std::size_t mode = 0; row != report.rows.end() && mode < report.modes.size(); ++mode) {
    const Finding& finding = row->findings[mode];
    if (finding.shared_at.empty()) continue;
    html +=
        fmt::format(R"(<div class="plot"><p><b>{0}</b><span class="about">{1} shared</span></p>)"
                    R"(<div class="scale"><span>{2}</span><span>0</span></div>)"
                    R"(<svg viewBox="0 0 1000 100" preserveAspectRatio="none" role="img")"
                    R"( aria-label="{0}: {1} shared"><path d="{3}"/></svg></div>)"
                    "\n",
                    escaped(report.modes[mode]->name),
                    finding.value == 0 ? "none" : "up to " + figure_of(finding), report.clones,
                    window_area(finding, report.clones));
  }
  return html;
}

std::string not_measured(const Report& report) {
  std::string items;
  if (!report.absent.empty()) {
    items += fmt::format("<li>Skipped, as the template lacks their runtime: {}.</li>\n",
                         escaped(join(report.absent, ", ")));
  }
  for (const Unmeasured& group : report.unmeasured_by_reason()) {
    items += fmt::format("<li>Not measured: <code>{}</code>: {}.</li>\n", escaped(group.probe),
                         escaped(group.reason));
  }
  for (const wire::Uncovered& process : report.uncovered) {
    items += fmt::format("<li>The template's <code>{}</code> is not covered: {}; {}.</li>\n",
                         escaped(process.program), escaped(snapshots::reason_for(process)),
                         escaped(snapshots::advice_for(process)));
  }
  return items;
}

}  // namespace

std::string to_html(const Report& report) {
  const std::map<std::string_view, std::string> parts = {
      {"template", escaped(report.template_name)},
      {"clones", std::to_string(report.clones)},
      {"vmm", escaped(report.platform())},
      {"time", format_time(wall_clock_ms()).substr(0, 10)},
      {"headline", headline(report)},
      {"cards", mode_cards(report)},
      {"matrix", matrix(report)},
      {"plots", window_plots(report)},
      {"not_measured", not_measured(report)}};
  const std::string_view left_out = report.driver.empty() ? "#driver" : "#local";
  // One pass, so that no part's text is taken for a placeholder.
  std::string page;
  std::string_view rest = embedded::audit_page();
  for (std::size_t open = 0; (open = rest.find("{{")) != std::string_view::npos;) {
    const std::size_t close = rest.find("}}", open);
    const std::string_view name = rest.substr(open + 2, close - open - 2);
    page.append(rest.substr(0, open));
    rest.remove_prefix(close + 2);
    if (name == left_out) {
      rest.remove_prefix(rest.find("{{/}}"));
    } else if (name != "/" && !name.starts_with('#')) {
      page.append(parts.at(name));
    }
  }
  return page.append(rest);
}

}  // namespace unclone::audit
