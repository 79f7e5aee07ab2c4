#include "vmm/celled_vm.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/io/file.h"
#include "base/io/wait.h"
#include "base/text/text.h"
#include "jail/whereabouts.h"
#include "net/name_space.h"
#include "vmm/cell_needs.h"
#include "vmm/guest_memory.h"
#include "vmm/mapper/mapper.h"
#include "wire/network.h"

namespace unclone::vmm {
namespace {

constexpr int kFolderPin = 9;
constexpr int kDiskLifeline = kDiskDescriptor + 1;

Path inherited_path(pid_t pid, int descriptor) {
  return fmt::format("/proc/{}/fd/{}", pid, descriptor);
}

}  // namespace

std::optional<jail::Cell> CelledVm::find_cell(pid_t pid, const Path& folder) {
  return jail::Cell::adopt(pid, folder, [&] {
    return leads_to_memory_file(inherited_path(pid, kMemoryDescriptor), kMemoryFileName);
  });
}

Result<jail::Cell> CelledVm::start_cell(const WorkFolder& folder, const Machine& machine,
                                        const VerifiedImage& image, Command command,
                                        jail::Needs needs, std::optional<mapper::Kind> kind) {
  // Opened anew, so that it shares no offset or flags with ours, or with another VM's.
  const Fd memory = TRY(Fd::open(image.file().proc_path(), O_RDONLY));
  const Fd pin = TRY(folder.pin());
  command.descriptors[kMemoryDescriptor] = memory.get();
  command.descriptors[kFolderPin] = pin.get();
  const disk::Attachment served = machine.writable_disk != nullptr
                                      ? machine.writable_disk->take_attachment()
                                      : disk::Attachment();
  if (served.file) {
    command.descriptors[kDiskDescriptor] = served.file.get();
    // Every back end ends at SIGHUP, so no guest runs on without its disk, even with no daemon.
    command.descriptors[kDiskLifeline] = needs.lifeline = served.lifeline.get();
  }
  command.orphan_signal = machine.outlives_owner ? 0 : SIGKILL;
  std::optional<mapper::Planting> planting;
  if (kind) planting = TRY(mapper::Planting::prepare(*kind, command, needs));
  jail::Cell cell =
      TRY(machine.confinement
              ? jail::Cell::start(std::move(command), std::move(needs), *machine.confinement)
              : jail::Cell::start_unconfined(std::move(command), needs));
  if (planting) TRY(std::move(*planting).finish(cell.process()));
  // No guest runs in it yet.
  if (machine.outlives_owner) TRY(jail::note_process(folder.path(), cell.pid()));
  return cell;
}

CelledVm::~CelledVm() {
  kill();
  disk::end_server(folder_);
}

void CelledVm::kill() {
  ::syscall(SYS_pidfd_send_signal, cell_.process().exit_event().get(), SIGKILL, nullptr, 0);
}

std::optional<int> CelledVm::exit_status(Deadline deadline) {
  return has_halted_ ? 0 : cell_.process().peek_at_status(deadline);
}

Result<VerifiedImage> CelledVm::image() const {
  Fd file = TRY(open_inherited(kMemoryDescriptor, kMemoryFileName, O_RDONLY));
  // Other sandboxes will start from it. A VMM can name and seal a file of its own just as we do,
  // but cannot give it to our user.
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return fail_errno("look at {}", file.name());
  if (status.st_uid != ::geteuid()) return fail(Fault::guest, "the VMM has replaced its image");
  return VerifiedImage::adopt(std::move(file));
}

void CelledVm::found_memory(std::vector<Extent> regions, Extents image_data) {
  regions_ = std::move(regions);
  image_data_ = std::move(image_data);
  tracker_.start_over(image_data_);
}

Result<void> CelledVm::write_patch(const delta::Stack& patch) {
  if (patch.deltas.empty()) return {};
  TRY(memory().write(patch));
  // Tracking slows the guest's first reads, so it begins this early only to leave out a patch.
  tracker_.note_used(patch.held());
  best_effort(track_writes());
  return {};
}

Result<void> CelledVm::settle() {
  TRY(set_stopped(false));
  return without_value(mapper::Mapper::connect(folder_, cell_.process()));
}

Result<std::vector<Extent>> CelledVm::changed_extents() {
  Extents changed = TRY(memory().changed(image_data_));
  tracker_.note_used(changed);
  return changed;
}

Result<Extents> CelledVm::track_writes() {
  const std::scoped_lock no_writes(writing_);
  return tracker_.take(memory(), TRY(mapper::take_userfaultfd(cell_.process())));
}

Result<std::optional<Extents>> CelledVm::take_written() {
  Result<Extents> written = track_writes();
  if (!written) return std::nullopt;
  // A direct read counts as a write when it begins, and fills the pages later without a fault.
  const Result<void> finished = finish_disk_reads();
  if (finished) return *std::move(written);
  tracker_.forget();
  return std::nullopt;
}

Result<void> CelledVm::remap(const VerifiedImage& image) {
  std::optional<mapper::Mapper> found = TRY(mapper::Mapper::connect(folder_, cell_.process()));
  if (!found) return fail(Fault::conflict, "this VM has no mapper");
  const std::scoped_lock no_writes(writing_);
  TRY(std::move(*found).remap(memory(), image));
  found_memory(regions_, image.data());
  return {};
}

Result<Pages> CelledVm::read_pages(std::vector<Extent> extents) {
  return memory().read(std::move(extents));
}

Result<void> CelledVm::write_memory(std::uint64_t offset, std::string_view bytes) {
  const std::scoped_lock lock(writing_);
  return memory().write(offset, bytes);
}

Result<std::vector<Extent>> CelledVm::touched_pages() {
  return memory().touched();
}

Result<void> CelledVm::set_stopped(bool stopped) {
  if (!stopped) return cell_.process().go_on();
  const Result<void> still = cell_.process().hold_still(0s);
  return still || still.error().fault == Fault::timeout ? Result<void>() : still;
}

bool CelledVm::has_ended() {
  return wait_readable(cell_.process().exit_event(), 0s, "the VMM").has_value();
}

Result<Fd> CelledVm::network_namespace() const {
  // A VMM can move its descriptors, but can neither leave its namespace nor change the addresses.
  const Path process = fmt::format("/proc/{}", pid());
  Fd name_space = TRY(Fd::open(process / "ns/net", O_RDONLY));
  if (net::same_name_space(name_space, TRY(net::current_name_space()))) return Fd();
  // The gateway's is on the TAP. An unplugged VM's namespace has none.
  const std::string addresses = TRY(read_file(process / "net/fib_trie"));
  if (addresses.find(fmt::format(" {}\n", wire::kGateway)) == std::string::npos) return Fd();
  return name_space;
}

Result<std::uint64_t> CelledVm::private_memory() const {
  return anonymous_memory(pid());
}

Result<Fd> CelledVm::open_inherited(int descriptor, std::string_view name, int flags) const {
  // The VMM could have put any of its files there, and we would open it with our own rights.
  const Fd file = TRY(Fd::open(inherited_path(pid(), descriptor), O_PATH));
  if (!(name == kAnyPipe ? file.name().starts_with(name)
                         : leads_to_memory_file(file.proc_path(), name))) {
    return fail(Fault::guest, "the VMM has lost its descriptor {}", descriptor);
  }
  return Fd::open(file.proc_path(), flags);
}

Result<void> CelledVm::explained(Result<void> result) {
  if (!result && result.error().fault != Fault::interrupted) {
    result.error().message += quote_tail(console(), 8);
  }
  return result;
}

}  // namespace unclone::vmm
