// One of the host's programs, at work on what others wrote, which may take it over.
//
// Its cell has the host's programs and libraries, the settings that they need to find and trust a
// server, and one folder to work in. It has no user's files, and none of the home's but that
// folder.
#pragma once

#include "base/process/tool.h"
#include "jail/cell.h"

namespace unclone::jail {

struct Tool {
  /// Its program is looked for on PATH.
  Command command;
  /// Where it works. It is also its HOME.
  Path folder;
  /// More of the host's files, for reading.
  std::vector<Path> lent;
  /// With the host's network, it also gets our proxy settings.
  Network network = Network::none;
  Freedom freedom = Freedom::tool;
  /// A command that is to start it, such as fakeroot.
  std::vector<std::string> wrapper;
};

Result<Cell> start_tool(Tool tool, const Settings& settings);

/// As run_tool.
Result<std::string> run_in_cell(Tool tool, const Settings& settings, Deadline deadline,
                                const LineSink& on_line = {});

/// Must come between the end of a tool and any use of its folder. It removes all but plain files
/// and folders, as a link would be followed with our rights, and makes those ours.
Result<void> reclaim(const Path& folder);

/// The plain files whose absolute paths stand between double quotes in a tool's settings.
std::vector<Path> files_named_in(std::string_view settings);
/// What is in a folder, if there is one.
std::vector<Path> files_in(const Path& folder);

}  // namespace unclone::jail
