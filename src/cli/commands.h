// Each of these adds one file's commands to the command line.
#pragma once

#include "cli/subcommand.h"

namespace unclone::cli {

void declare_audit(const Subcommand& unclone);
void declare_processes(const Subcommand& unclone);
void declare_sandboxes(const Subcommand& unclone);
void declare_diff(const Subcommand& unclone);
void declare_copy(const Subcommand& unclone);
void declare_ports(const Subcommand& unclone);
void declare_ssh(const Subcommand& unclone);
void declare_mcp(const Subcommand& unclone);
void declare_secret(const Subcommand& unclone);
void declare_credential(const Subcommand& unclone);
void declare_scan(const Subcommand& unclone);
void declare_export_and_import(const Subcommand& snapshot);
void declare_store(const Subcommand& unclone);
void declare_template(const Subcommand& unclone);
void declare_snapshot(const Subcommand& unclone);
void declare_volume(const Subcommand& unclone);
void declare_daemon(const Subcommand& unclone);
void declare_node(const Subcommand& unclone);
void declare_env(const Subcommand& unclone);
void declare_doctor(const Subcommand& unclone);
void declare_bench(const Subcommand& unclone);

}  // namespace unclone::cli
