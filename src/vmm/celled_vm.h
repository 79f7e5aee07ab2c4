// What is the same for every VMM: it is one process in a cell, and is looked at from outside.
#pragma once

#include "jail/cell.h"
#include "vmm/console.h"
#include "vmm/vmm.h"

namespace unclone::vmm {

/// Every VMM inherits its memory file as this descriptor.
inline constexpr int kMemoryDescriptor = 6;
/// The name of the memory file through which it reads and writes the state of its devices.
inline constexpr const char* kDevicesFileName = "unclone-devices";

class CelledVm : public Vm {
 public:
  /// The cell of a process that is a VMM of ours, and works in `folder`.
  static std::optional<jail::Cell> find_cell(pid_t pid, const Path& folder);

  /// Ends the server of its disk too.
  ~CelledVm() override;

  Result<VerifiedImage> image() const override;
  Result<void> set_stopped(bool stopped) override;
  Result<Fd> network_namespace() const override;
  Result<std::uint64_t> private_memory() const override;
  std::string console() override { return console_.text(); }
  std::optional<int> exit_status(Deadline deadline) override {
    return cell_.process().peek_at_status(deadline);
  }
  bool has_ended() override;

 protected:
  CelledVm(Path folder, jail::Cell cell) : folder_(std::move(folder)), cell_(std::move(cell)) {}

  /// Gives the process its memory file and a pin of its folder, and starts it.
  static Result<jail::Cell> start_cell(const WorkFolder& folder, const Machine& machine,
                                       const VerifiedImage& image, Command command,
                                       jail::Needs needs);

  const Path& folder() const { return folder_; }
  pid_t pid() const { return cell_.pid(); }
  jail::Cell& cell() { return cell_; }
  Console& output() { return console_; }

  static constexpr std::string_view kAnyPipe = "pipe:[";
  /// Opens anew what the process inherited: the memory file of that name, or kAnyPipe.
  Result<Fd> open_inherited(int descriptor, std::string_view name, int flags) const;
  /// Adds the VMM's own last words to an error.
  Result<void> explained(Result<void> result);

 private:
  Path folder_;
  Console console_;
  jail::Cell cell_;
};

}  // namespace unclone::vmm
