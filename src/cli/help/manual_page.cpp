#include <fmt/format.h>

#include "base/text/text.h"
#include "cli/help/outline.h"

namespace unclone::cli {
namespace {

constexpr std::string_view kOpening = R"(.SH NAME
unclone \- microVM sandboxes that start from a snapshot and fork while running
.SH SYNOPSIS
.B unclone
.I command
.RI [ options ]
.SH DESCRIPTION
Restoring a snapshot clones a machine, with its IDs, keys, clock and random generators.
Unclone renews those while the workload is still frozen.
.PP
Most commands are clients of a daemon, and start one if none runs.
Results go to standard output, and progress to standard error.
.SH COMMANDS
)";

constexpr std::string_view kClosing = R"(.SH ENVIRONMENT
.TP
.B UNCLONE_HOME
The folder with all state, by default
.IR ~/.local/state/unclone .
.TP
.BR UNCLONE_URL ", " UNCLONE_API_KEY
The address of another host's daemon, and a key for it.
.PP
Each setting among the options of
.B serve
is also a variable, such as
.BR UNCLONE_MEMORY_LIMIT ,
and a key of
.I config.toml
in the home, such as
.BR memory_limit .
.SH EXIT STATUS
0 for success, 1 for a finding, 2 for a wrong call, and 125 if Unclone failed.
.BR run ", " exec " and " attach
exit with their command's status.
.SH SEE ALSO
The whole manual is in
.IR share/doc/unclone ,
below the prefix that has
.IR bin/unclone .
)";

/// Safe at the start of a line too, and such that what is copied from the page can be run.
std::string to_roff(std::string_view text) {
  std::string roff = "\\&";
  for (const char character : text) {
    switch (character) {
      case '\\':
        roff += "\\e";
        break;
      case '-':
        roff += "\\-";
        break;
      case '\'':
        roff += "\\(aq";
        break;
      case '~':
        roff += "\\(ti";
        break;
      default:
        roff += character;
    }
  }
  return roff;
}

std::string synopsis(const Outline& command, std::string line) {
  for (const OptionOutline& option : command.options) {
    if (!option.is_positional()) continue;
    const std::string word = fmt::format("<{}>{}", option.names[0], option.repeats ? "..." : "");
    line += option.is_required ? " " + word : fmt::format(" [{}]", word);
  }
  return line;
}

void add_sections(const Outline& command, const std::string& line, std::string& page) {
  for (const Outline& below : command.commands) add_sections(below, line + " " + below.name, page);
  if (!command.commands.empty()) return;
  page += fmt::format(".SS {}\n{}.\n", to_roff(synopsis(command, line)), to_roff(command.summary));
  for (const OptionOutline& option : command.options) {
    if (option.names.back() == "--help") continue;
    const bool shows_value = option.takes_value && !option.is_positional();
    page += fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", to_roff(join(option.names, ", ")),
                        shows_value ? " \\fIvalue\\fR" : "", to_roff(option.help));
  }
  for (const std::string& example : command.examples)
    page += fmt::format(".PP\n.EX\n$ {}\n.EE\n", to_roff(example));
}

}  // namespace

std::string manual_page(const Outline& program) {
  std::string page =
      fmt::format(".TH UNCLONE 1 \"\" \"unclone {}\"\n.ad l\n.nh\n{}", UNCLONE_VERSION, kOpening);
  add_sections(program, program.name, page);
  return page.append(kClosing);
}

}  // namespace unclone::cli
