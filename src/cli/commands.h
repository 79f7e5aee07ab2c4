// Each of these adds one file's commands to the command line.
#pragma once

#include "cli/subcommand.h"

namespace unclone::cli {

void declare_audit(const Subcommand& unclone);
void declare_run(const Subcommand& unclone);
void declare_template(const Subcommand& unclone);
void declare_doctor(const Subcommand& unclone);
void declare_bench(const Subcommand& unclone);

}  // namespace unclone::cli
