// One Firecracker process.
#pragma once

#include "jail/gate.h"
#include "vmm/celled_vm.h"
#include "vmm/firecracker/exchange.h"
#include "vmm/firecracker/launch.h"
#include "vmm/firecracker/memory_slots.h"

namespace unclone::vmm::firecracker {

/// What Vm::save_devices returns. Stored: fields may only be appended.
struct SavedDevices {
  wire::VsockAddress agent;
  Rates rates;
  std::string state;
};

/// What a later owner must know, kept in the folder. Stored: fields may only be appended.
struct Facts {
  Version version;
  wire::VsockAddress agent;
  Rates rates;
  std::vector<Extent> regions;
};

class FirecrackerVm final : public CelledVm {
 public:
  static Result<std::unique_ptr<Vm>> boot(const Installation& installation,
                                          const WorkFolder& folder, const Machine& machine,
                                          const Boot& boot);
  static Result<std::unique_ptr<Vm>> start_ahead(const Installation& installation,
                                                 const WorkFolder& folder, const Machine& machine,
                                                 const VerifiedImage& image);

  /// Whether the VM that works in this folder is one of these.
  static bool works_in(const Path& folder);
  FirecrackerVm(Path folder, jail::Cell cell) : CelledVm(std::move(folder), std::move(cell)) {}

  Result<void> load(const Machine& machine, const Restore& restore) override;
  Result<void> reconnect() override;
  Result<std::unique_ptr<Line>> dial() override;
  Result<void> pause() override;
  Result<void> resume() override;
  /// Firecracker passes every error on to the guest.
  bool waits_for_disk() override { return false; }
  Result<void> announce_disk_size(std::uint64_t size) override;
  Result<std::string> save_devices() override;
  Result<void> remap(const VerifiedImage& image) override;
  std::optional<int> exit_status(Deadline deadline) override;

 protected:
  Result<void> finish_disk_reads() override;

 private:
  enum class State : std::uint8_t { running, stopped, paused, saved };

  static Result<std::unique_ptr<FirecrackerVm>> start(const WorkFolder& folder,
                                                      const Machine& machine,
                                                      const VerifiedImage& image, Launch launch,
                                                      Facts facts);
  Result<void> find_sockets();
  Result<void> wait_for_api();
  Result<void> make_vm(const Request& request, std::uint64_t size, const WhileHeld& while_held);
  Result<void> load_and_resume(const Machine& machine, const Restore& restore,
                               const SavedDevices& saved);
  Result<void> pause_and_save();

  Result<Exchange> begin(const Request& request) const;
  Result<std::string> ask(const Request& request) const;
  Result<void> ask_all(std::span<const Request> requests) const;

  Facts facts_;
  State state_ = State::running;
  /// Until the VM is made.
  std::optional<jail::Gate> gate_;
  std::shared_ptr<const Fd> sockets_;
  bool was_booted_ = false;
  std::function<void()> redial_ = [] {};
};

}  // namespace unclone::vmm::firecracker
