#include "disk/server_process.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <csignal>
#include <mutex>

#include "base/io/unix_socket.h"
#include "base/io/wait.h"
#include "base/text/units.h"
#include "delta/block_map.h"
#include "disk/server/orders.h"
#include "jail/rules.h"
#include "jail/whereabouts.h"
#include "stream/message.h"
#include "stream/mount.h"

namespace unclone::embedded {
std::string_view disk_server();
}  // namespace unclone::embedded

namespace unclone::disk {
namespace {

constexpr const char* kOrderSocket = "orders";
constexpr std::string_view kServer = "the disk's server";

struct Program {
  /// In memory, where all servers share it.
  Fd file;
  std::string filter;
};

Result<Program> make_program() {
  constexpr unsigned kExecutable = 0x10;  // MFD_EXEC, of Linux 6.3.
  /// Above every descriptor that a cell inherits, which would replace it before it is run.
  constexpr int kLowestNumber = 32;
  constexpr unsigned kFlags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  Fd file(::memfd_create("unclone-disk", kFlags | kExecutable));
  if (!file && errno == EINVAL) file = Fd(::memfd_create("unclone-disk", kFlags));
  if (!file) return fail_errno("make a memory file for the program of {}", kServer);
  TRY(file.write_all(embedded::disk_server()));
  Program program{Fd(::fcntl(file.get(), F_DUPFD_CLOEXEC, kLowestNumber))};
  if (!program.file ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0) {
    return fail_errno("seal the program of {}", kServer);
  }
  jail::Rules rules(SCMP_ACT_ALLOW);
  for (const int call : {SCMP_SYS(open), SCMP_SYS(openat), SCMP_SYS(socket), SCMP_SYS(connect)})
    rules.add(SCMP_ACT_ERRNO(EPERM), call);
  program.filter = TRY(rules.compile());
  return program;
}

Result<const Program*> get_program() {
  static std::mutex mutex;
  static Program program;
  const std::scoped_lock lock(mutex);
  if (!program.file) program = TRY(make_program());
  return &program;
}

jail::Needs needs_of_server(const Path& folder, const Options& options) {
  constexpr std::uint64_t kUnlimited = std::uint64_t{1} << 50U;
  struct statfs system{};
  // All that it ever wrote to a tmpfs counts as its memory, even what only others still use.
  const bool is_in_memory = ::statfs(folder.c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC;
  return {.folder = folder,
          // It can make no socket, and an empty namespace would cost more than all the rest.
          .network = jail::Network::host,
          .limits = {.memory = is_in_memory ? kUnlimited : options.cache + (384 * kMiB),
                     .threads = 2 * std::uint64_t{orders::kMostWorkers},
                     .file_size = delta::BlockMap::place(options.size).end() + kPageSize},
          .more_calls = "splice setitimer"};
}

Result<void> send_part(const Fd& socket, std::string_view text, const Fd& file, Deadline deadline) {
  pollfd room{socket.get(), POLLOUT, 0};
  TRY(wait_for_any({&room, 1}, deadline, kServer));
  return stream::send_message(socket, text, file);
}

}  // namespace

Result<ServerProcess> ServerProcess::start(const Path& folder, const DeltaId& top,
                                           const Options& options) {
  ServerProcess server(folder);
  stream::Mount mount = TRY(stream::Mount::create_apart());
  // Our copies of its descriptors close before we wait for it: if it dies, we must hear of it.
  const auto spawn = [&](const Fd device) -> Result<jail::Cell> {
    const Program& program = *TRY(get_program());
    const Fd listener = TRY(listen_unix(folder / kOrderSocket));
    const Fd file = TRY(Fd::open(folder / top.text, O_RDWR));
    Pipe lifeline = TRY(Pipe::create());
    server.attachment_.lifeline = std::move(lifeline.read_end);
    Command command{.arguments = {program.file.proc_path(), top.text,
                                  options.lasts ? orders::kLasting : orders::kScratch},
                    .descriptors = {{orders::kDevice, device.get()},
                                    {orders::kListener, listener.get()},
                                    {orders::kFirstTop, file.get()},
                                    {orders::kLifeline, lifeline.write_end.get()}},
                    .orphan_signal = options.lasts ? 0 : SIGKILL,
                    .seccomp_filter = program.filter};
    const jail::Needs needs = needs_of_server(folder, options);
    return options.confinement ? jail::Cell::start(std::move(command), needs, *options.confinement)
                               : jail::Cell::start_unconfined(std::move(command), needs);
  };
  server.cell_ = std::make_unique<jail::Cell>(TRY(spawn(std::move(mount.device))));
  TRY(jail::note_process(folder, server.cell_->pid()));
  TRY(server.order(orders::kAsk));
  // Closing such a descriptor asks the server nothing.
  server.attachment_.file = Fd(::openat(mount.root.get(), kDiskFile, O_PATH | O_CLOEXEC));
  if (!server.attachment_.file) return fail_errno("find the file of {}", kServer);
  return server;
}

void ServerProcess::end(const Path& folder) {
  const std::optional<pid_t> pid = jail::noted_process(folder);
  if (pid) Child::adopt(*pid, [&] { return jail::noted_process(folder) == pid; }).reset();
}

Result<DeltaId> ServerProcess::order(std::string_view verb, std::span<const Fd> files) const {
  const Deadline deadline = 2min;
  const Result<Fd> socket = connect_unix(folder_ / kOrderSocket);
  if (!socket && nobody_listens(socket.error())) return fail(Fault::guest, "{} has ended", kServer);
  if (!socket) return Failure(socket.error());
  for (const Fd& file : files)
    TRY(about(kServer, send_part(*socket, orders::kFile, file, deadline)));
  TRY(about(kServer, send_part(*socket, verb, {}, deadline)));
  TRY(wait_readable(*socket, deadline, kServer));
  const std::string answer = TRY(about(kServer, stream::take_message(*socket))).text;
  if (answer.starts_with(orders::kDone)) {
    Result<DeltaId> top = DeltaId::parse(std::string_view(answer).substr(orders::kDone.size()));
    if (top) return top;
  }
  const Error error = stream::decode_error(answer);
  return fail(error.fault == Fault::no_space ? Fault::no_space : Fault::internal, "{}: {}", kServer,
              printable(error.message));
}

bool ServerProcess::has_failed() const {
  return cell_ && cell_->process().peek_at_status(0s).value_or(0) != 0;
}

}  // namespace unclone::disk
