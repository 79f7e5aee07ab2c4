// unclone snapshot export and import, and unclone store rotate-key: what works on the store itself.
#include <fcntl.h>

#include "base/io/file.h"
#include "base/names.h"
#include "catalog/lookup.h"
#include "catalog/templates.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/local_host.h"
#include "snapshots/export.h"
#include "store/keys/master_key.h"

namespace unclone::cli {
namespace {

struct ExportArguments : Target {
  std::string file;
  std::string key_file;
  std::string tenant = catalog::kOwner;
  bool allow_secrets = false;

  Path key() const { return key_file.empty() ? file + ".key" : key_file; }
};

/// Removed again unless it is kept.
class NewFile {
 public:
  explicit NewFile(Path path)
      : path_(std::move(path)), file_(Fd::open(path_, O_WRONLY | O_CREAT | O_EXCL)) {}
  NewFile(const NewFile&) = delete;
  ~NewFile() {
    if (file_ && !kept_) best_effort(remove_tree(path_));
  }

  Result<const Fd*> get() const {
    if (file_) return &*file_;
    return fail(Fault::invalid, "{}", file_.error().message);
  }
  void keep() { kept_ = true; }

 private:
  Path path_;
  Result<Fd> file_;
  bool kept_ = false;
};

Result<int> run_export(const ExportArguments& arguments) {
  const std::unique_ptr<daemon::Host> host = TRY(open_local_host());
  const catalog::SnapshotRecord record =
      TRY(catalog::find_snapshot(*host->repository.database, arguments.id));
  NewFile file(arguments.file);
  NewFile key_file(arguments.key());
  const Fd& data = *TRY(file.get());
  const Fd& key = *TRY(key_file.get());
  std::string digits = to_hex(TRY(snapshots::export_snapshot(host->repository, record, data,
                                                             arguments.allow_secrets))
                                  .reveal()) +
                       '\n';
  TRY(key.write_all(Secret::take(digits).reveal()));
  TRY(data.sync());
  TRY(key.sync());
  file.keep();
  key_file.keep();
  complain(fmt::format("its key is in {}; send that by another way", arguments.key()));
  return kSuccess;
}

Result<int> run_import(const ExportArguments& arguments) {
  TRY(check_name("a tenant", arguments.tenant));
  const Fd file = TRY(Fd::open(arguments.file, O_RDONLY));
  const Secret key = TRY(store::load_master_key({arguments.key(), {}}));
  const catalog::SnapshotRecord record = TRY(snapshots::import_snapshot(
      TRY(open_local_host())->repository, file, key, arguments.tenant, arguments.allow_secrets));
  return finish(print(record.id().text + '\n'));
}

struct RotateArguments {
  std::string file;
  std::string command;
};

Result<int> run_rotate(const RotateArguments& arguments) {
  if (!arguments.file.empty() && !arguments.command.empty()) {
    return fail(Fault::invalid, "give at most one of --to-file and --to-command");
  }
  const std::unique_ptr<daemon::Host> host = TRY(open_local_host());
  const store::Store& store = host->repository.storage.store();
  if (arguments.file.empty() && arguments.command.empty()) {
    if (host->fleet)
      return fail(Fault::invalid, "every node needs the new key; give --to-file or --to-command");
    TRY(store.rotate_key());
    return kSuccess;
  }
  TRY(store.rotate_key_to(config::key_source(arguments.file, arguments.command)));
  complain(fmt::format("now set {} to it, and restart the daemon",
                       arguments.file.empty() ? "master_key_command" : "master_key_file"));
  return kSuccess;
}

}  // namespace

void declare_export_and_import(const Subcommand& snapshot) {
  const Subcommand out = snapshot.add("export", "Write a snapshot to an encrypted file",
                                      "snapshot export $SNAPSHOT warm.unclone");
  ExportArguments& leaving = out.runs(run_export);
  out.text("id", leaving.id, "A checkpoint, or a template's snapshot")
      .refers_to(Referent::snapshot);
  out.text("file", leaving.file, "The new file");
  out.text("--key-file", leaving.key_file, "Where its key goes, instead of FILE.key");
  out.flag("--allow-secrets", leaving.allow_secrets, "Go on even if the snapshot holds a secret");

  const Subcommand in = snapshot.add("import", "Read such a file, and print the snapshot's ID",
                                     "snapshot import warm.unclone");
  ExportArguments& arriving = in.runs(run_import);
  in.text("file", arriving.file, "The file");
  in.text("--key-file", arriving.key_file, "Where its key is, instead of FILE.key");
  in.text("--tenant", arriving.tenant, "Whose it is to be");
  in.flag("--allow-secrets", arriving.allow_secrets,
          "Go on even if it holds another tenant's secret");
}

void declare_store(const Subcommand& unclone) {
  const Subcommand group = unclone.add_group("store", "Look after the store's master key");
  const Subcommand rotate =
      group.add("rotate-key", "Replace the master key; no data is rewritten", "store rotate-key");
  RotateArguments& arguments = rotate.runs(run_rotate);
  rotate.text("--to-file", arguments.file,
              "Change to the key in this file, which is made if missing");
  rotate.text("--to-command", arguments.command, "Change to the key that this command prints");
}

}  // namespace unclone::cli
