// The server of one VM's disk. It is a small static program, as a host may run thousands.
#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io/wait.h"
#include "delta/block_map.h"
#include "disk/server/orders.h"
#include "disk/server/workers.h"
#include "stream/message.h"

namespace unclone::disk {
namespace {

Result<void> sync_data(const Fd& file) {
  while (::fdatasync(file.get()) != 0) {
    if (errno != EINTR) return fail_errno("flush {}", file.name());
  }
  return {};
}

Result<void> discard_listed(Overlay& disk, const Fd& list) {
  for (std::uint64_t at = 0;; at += sizeof(Extent)) {
    Extent run;
    if (TRY(list.read_at(at, {reinterpret_cast<char*>(&run), sizeof run})) != sizeof run) return {};
    TRY(disk.discard(run));
  }
}

Result<void> obey(const Fd& connection, Overlay& disk, std::string& top) {
  std::vector<Fd> files;
  std::string verb(orders::kFile);
  while (verb == orders::kFile) {
    TRY(wait_readable(connection, Deadline::never(), "an order"));
    stream::Message message = TRY(stream::take_message(connection));
    verb = std::move(message.text);
    if (verb == orders::kFile) files.push_back(std::move(message.descriptor));
  }
  if (verb == orders::kPutBeneath) return disk.put_beneath(std::move(files));
  if (verb == orders::kSettle) return disk.settle();
  if (verb == orders::kDiscard && files.size() == 1) return discard_listed(disk, files[0]);
  if (verb.starts_with(orders::kSeal) && files.size() == 2 && files[0] && files[1]) {
    if (TRY(disk.seal(std::move(files[0]), std::move(files[1]))))
      top = verb.substr(orders::kSeal.size());
  } else if (verb == orders::kMark) {
    disk.mark();
  } else if (verb != orders::kAsk) {
    return fail(Fault::internal, "it does not know the order '{}'", verb);
  }
  return {};
}

Result<void> serve(std::string top, bool lasts) {
  const Fd device(orders::kDevice);
  const Fd listener(orders::kListener);
  Fd file(orders::kFirstTop);
  ::fcntl(device.get(), F_SETFL, 0);
  const std::uint64_t size = TRY(delta::BlockMap::read(file)).size;
  Overlay disk(
      std::move(file), size, lasts ? sync_data : +[](const Fd&) { return Result<void>(); });
  TRY(start_workers(device, disk));
  for (;;) {
    best_effort(wait_readable(listener, Deadline::never(), "an order"));
    const Fd connection(::accept4(listener.get(), nullptr, nullptr, 0));
    if (!connection) continue;
    const Result<void> outcome = obey(connection, disk, top);
    best_effort(stream::send_message(
        connection, outcome ? std::string(orders::kDone) + top : stream::encode(outcome.error())));
  }
}

}  // namespace
}  // namespace unclone::disk

// NOLINTNEXTLINE(bugprone-exception-escape): its VM ends with it, however it ends
int main(int argc, char** argv) {
  namespace disk = unclone::disk;
  ::prctl(PR_SET_NAME, "unclone-disk");
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread yet
  ::mallopt(M_ARENA_MAX, 1);
  ::mallopt(M_MMAP_THRESHOLD, 128 * unclone::kKiB);  // Or a freed buffer would raise it.
  // NOLINTEND(concurrency-mt-unsafe)
  if (argc == 3)
    unclone::best_effort(disk::serve(argv[1], std::string_view(argv[2]) == disk::orders::kLasting));
  return 1;
}
