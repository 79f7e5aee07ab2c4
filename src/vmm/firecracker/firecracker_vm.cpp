#include "vmm/firecracker/firecracker_vm.h"

#include <fcntl.h>

#include <array>
#include <csignal>
#include <map>

#include "base/io/file.h"
#include "base/io/unix_socket.h"
#include "base/io/wait.h"
#include "vmm/cell_needs.h"
#include "vmm/firecracker/vmgenid.h"
#include "vmm/firecracker/vsock_line.h"
#include "wire/codec.h"

namespace unclone::vmm::firecracker {
namespace {

/// How every save ends, once all else is done: /dev/null cannot be flushed.
constexpr std::string_view kNullRefusesFlush = "sync_all on the memory backing file";

constexpr const char* kFactsFile = "firecracker";

/// For a guest that boots. Every later VM has the address of its snapshot.
constexpr wire::VsockAddress kFirstAddress{3, 1024};

/// An unplugged VM's TAP takes no packets, as it should not.
constexpr std::array<std::string_view, 2> kNoise = {"Failed to write to tap", kNullRefusesFlush};

}  // namespace

Result<std::unique_ptr<Vm>> FirecrackerVm::boot(const Installation& installation,
                                                const WorkFolder& folder, const Machine& machine,
                                                const Boot& boot) {
  const std::vector<Request> requests =
      TRY(boot_requests(installation.version, machine, kFirstAddress, boot.more_arguments));
  std::unique_ptr<FirecrackerVm> vm =
      TRY(start(folder, machine, TRY(VerifiedImage::blank(machine.size.memory)),
                TRY(Launch::prepare(installation, folder, machine, &boot)),
                {installation.version, kFirstAddress, Rates::of(machine)}));
  vm->was_booted_ = true;
  const auto steps = [&]() -> Result<void> {
    TRY(vm->wait_for_api());
    TRY(vm->ask_all(std::span(requests).first(requests.size() - 1)));
    return vm->make_vm(requests.back(), machine.size.memory, [&](const GuestMemory& mapped) {
      vm->found_memory(mapped.regions(), {});
      return Result<void>();
    });
  };
  TRY(vm->explained(about("cannot start the VM", steps())));
  return vm;
}

Result<std::unique_ptr<Vm>> FirecrackerVm::start_ahead(const Installation& installation,
                                                       const WorkFolder& folder,
                                                       const Machine& machine,
                                                       const VerifiedImage& image) {
  return TRY(start(folder, machine, image, TRY(Launch::prepare(installation, folder, machine, {})),
                   {installation.version, {}, Rates::of(machine)}));
}

Result<void> FirecrackerVm::load(const Machine& machine, const Restore& restore) {
  const SavedDevices saved = TRY(wire::decode<SavedDevices>(restore.devices));
  facts_.agent = saved.agent;
  return explained(about("cannot restore the VM", load_and_resume(machine, restore, saved)));
}

bool FirecrackerVm::works_in(const Path& folder) {
  return path_exists(folder / kFactsFile);
}

Result<std::unique_ptr<FirecrackerVm>> FirecrackerVm::start(const WorkFolder& folder,
                                                            const Machine& machine,
                                                            const VerifiedImage& image,
                                                            Launch launch, Facts facts) {
  jail::Gate gate = TRY(make_slot_gate());
  launch.needs.gate = &gate;
  const Fd state = TRY(make_memory_file(kDevicesFileName, 0));
  // It holds the reading end too, so what it prints while it has no owner waits for the next.
  Pipe output = TRY(Pipe::create());
  set_nonblocking(output.write_end);
  launch.command.descriptors = {{1, output.write_end.get()},
                                {2, output.write_end.get()},
                                {kOutputReader, output.read_end.get()},
                                {kStateFile, state.get()}};
  std::optional<mapper::Kind> kind;
  if (mapper::check_host()) kind = mapper::Kind::firecracker;
  auto vm = std::make_unique<FirecrackerVm>(
      folder.path(), TRY(start_cell(folder, machine, image, std::move(launch.command),
                                    std::move(launch.needs), kind)));
  vm->output().follow(std::move(output.read_end), kNoise);
  TRY(gate.take_charge());
  const uid_t user = vm->cell().user();
  TRY(machine.link != nullptr ? machine.link->hand_over_tap(user)
                              : net::hand_over(std::move(launch.dead_end.tap), user));
  vm->gate_.emplace(std::move(gate));
  vm->facts_ = std::move(facts);
  return vm;
}

Result<void> FirecrackerVm::find_sockets() {
  sockets_ = std::make_shared<Fd>(TRY(cell().socket_folder()));
  return {};
}

Result<void> FirecrackerVm::wait_for_api() {
  TRY(find_sockets());
  // It makes the socket itself, and does not say when.
  for (const Deadline deadline = kPatience; !connect_unix(sockets_->proc_path() / kApiSocket);) {
    if (deadline.passed()) return fail(Fault::timeout, "timed out waiting for Firecracker");
    const Result<int> status = cell().process().wait(1ms);
    if (status) return fail(Fault::internal, "Firecracker ended with status {}", *status);
    TRY(check_interrupted());
  }
  return {};
}

Result<void> FirecrackerVm::make_vm(const Request& request, std::uint64_t size,
                                    const WhileHeld& while_held) {
  const jail::Gate gate = std::exchange(gate_, std::nullopt).value();
  facts_.regions = TRY(watch_slots(gate, TRY(begin(request)), pid(), size, while_held));
  return write_file(folder() / kFactsFile, wire::encode(facts_));
}

Result<void> FirecrackerVm::load_and_resume(const Machine& machine, const Restore& restore,
                                            const SavedDevices& saved) {
  const Request request = TRY(load_request(facts_.version, restore.advance_clocks));
  const bool keeps_id = !restore.new_generation_id && facts_.version >= kWithVmgenid;
  const Fd state = TRY(open_inherited(kStateFile, kDevicesFileName, O_RDWR));
  TRY(state.write_at(0, saved.state));
  TRY(wait_for_api());
  Pages firmware;
  TRY(make_vm(request, machine.size.memory, [&](const GuestMemory& mapped) -> Result<void> {
    found_memory(mapped.regions(), restore.image.data());
    TRY(write_patch(restore.patch));
    if (keeps_id) firmware = TRY(read_firmware(mapped));
    return {};
  }));
  if (keeps_id) TRY(put_back_firmware(memory(), firmware));
  TRY(ask_all(rate_requests(machine, saved.rates)));
  TRY(ask(resume_request()));
  return state.resize(0);
}

Result<void> FirecrackerVm::reconnect() {
  facts_ = TRY(wire::decode<Facts>(TRY(read_file(folder() / kFactsFile))));
  output().follow(TRY(open_inherited(kOutputReader, kAnyPipe, O_RDONLY | O_NONBLOCK)), kNoise);
  TRY(find_sockets());
  TRY(settle());
  found_memory(facts_.regions, TRY(image()).data());
  const bool is_paused = text_in(TRY(ask({"GET", "/", ""})), "state") == "Paused";
  state_ = is_paused ? State::paused : State::running;
  return {};
}

Result<std::unique_ptr<Line>> FirecrackerVm::dial() {
  Destination destination{
      [sockets = sockets_] { return connect_unix(sockets->proc_path() / kVsockSocket); },
      facts_.agent};
  if (!was_booted_) destination.refusals = 5s;
  if (facts_.version < kWithOrderedReset) destination.silence = 250ms;
  VsockLine vsock = VsockLine::to(std::move(destination));
  redial_ = std::move(vsock.redial);
  return std::move(vsock.line);
}

/// Firecracker's own pause is kept for captures. In 1.16 a resume waits for the guest to confirm a
/// reset of vsock, which only a capture sends, and a reset would lose what is on its way.
Result<void> FirecrackerVm::pause() {
  if (state_ != State::running) return {};
  state_ = State::stopped;
  return cell().process().hold_still(kPatience);
}

Result<void> FirecrackerVm::resume() {
  if (state_ == State::stopped) TRY(cell().process().go_on());
  // A capture that broke off may not have sent the reset.
  if (state_ == State::paused) best_effort(pause_and_save());
  if (state_ == State::paused || state_ == State::saved) TRY(ask(resume_request()));
  state_ = State::running;
  return {};
}

Result<void> FirecrackerVm::announce_disk_size(std::uint64_t /*size*/) {
  TRY(ask(reopen_disk_request()));
  return {};
}

Result<void> FirecrackerVm::pause_and_save() {
  state_ = State::paused;
  TRY(ask(pause_request()));
  redial_();
  const Result<std::string> saved = ask(save_request());
  if (!saved && saved.error().message.find(kNullRefusesFlush) == std::string::npos)
    return Failure(saved.error());
  state_ = State::saved;
  return {};
}

Result<std::string> FirecrackerVm::save_devices() {
  TRY(resume());
  TRY(pause_and_save());
  const Fd file = TRY(open_inherited(kStateFile, kDevicesFileName, O_RDWR));
  const SavedDevices saved{facts_.agent, facts_.rates, TRY(file.read_all(kLargestDeviceState))};
  TRY(file.resize(0));
  return wire::encode(saved);
}

Result<void> FirecrackerVm::finish_disk_reads() {
  // The thread that answers this also reads the disks, one request at a time.
  return state_ == State::running ? without_value(ask({"GET", "/", ""})) : Result<void>();
}

/// Firecracker catches these signals, and exits with a status of its own for each.
std::optional<int> FirecrackerVm::exit_status(Deadline deadline) {
  static const std::map<int, int> kSignals = {{148, SIGSYS},  {149, SIGBUS},  {150, SIGSEGV},
                                              {151, SIGXFSZ}, {154, SIGXCPU}, {155, SIGPIPE},
                                              {156, SIGHUP},  {157, SIGILL}};
  const std::optional<int> status = CelledVm::exit_status(deadline);
  const auto caught = kSignals.find(status.value_or(0));
  return caught == kSignals.end() ? status : 128 + caught->second;
}

Result<void> FirecrackerVm::remap(const VerifiedImage& image) {
  // The signal that `pause` sends stops the mapper too.
  if (state_ != State::saved) return fail(Fault::conflict, "the VM is not paused for a capture");
  return CelledVm::remap(image);
}

Result<Exchange> FirecrackerVm::begin(const Request& request) const {
  Result<Fd> connection = connect_unix(sockets_->proc_path() / kApiSocket);
  if (!connection && nobody_listens(connection.error())) {
    return fail(Fault::guest, "Firecracker has stopped");
  }
  return Exchange::begin(TRY(std::move(connection)), request);
}

Result<std::string> FirecrackerVm::ask(const Request& request) const {
  return TRY(begin(request)).finish();
}

Result<void> FirecrackerVm::ask_all(std::span<const Request> requests) const {
  for (const Request& request : requests) TRY(ask(request));
  return {};
}

}  // namespace unclone::vmm::firecracker
