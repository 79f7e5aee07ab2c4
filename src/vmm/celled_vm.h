// What is the same for every VMM: it is one process in a cell, and is looked at from outside.
#pragma once

#include <atomic>
#include <mutex>

#include "jail/cell.h"
#include "vmm/console.h"
#include "vmm/mapper/planting.h"
#include "vmm/mapper/protocol.h"
#include "vmm/mapper/write_tracker.h"
#include "vmm/vmm.h"

namespace unclone::vmm {

/// Every VMM inherits its memory file as this descriptor.
inline constexpr int kMemoryDescriptor = mapper::kMemory;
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
  Result<std::vector<Extent>> changed_extents() override;
  Result<std::optional<Extents>> take_written() override;
  Result<void> remap(const VerifiedImage& image) override;
  Result<Pages> read_pages(std::vector<Extent> extents) override;
  Result<void> write_memory(std::uint64_t offset, std::string_view bytes) override;
  Result<std::vector<Extent>> touched_pages() override;
  Result<std::uint64_t> private_memory() const override;
  std::string console() override { return console_.text(); }
  std::optional<int> exit_status(Deadline deadline) override;
  bool has_ended() override;

 protected:
  CelledVm(Path folder, jail::Cell cell) : folder_(std::move(folder)), cell_(std::move(cell)) {}

  /// Gives the process its memory file and a pin of its folder, and starts it, with a mapper of
  /// that kind if one is named.
  static Result<jail::Cell> start_cell(const WorkFolder& folder, const Machine& machine,
                                       const VerifiedImage& image, Command command,
                                       jail::Needs needs, std::optional<mapper::Kind> kind);

  /// Says where the VMM has mapped the guest's memory, from an image with that data.
  void found_memory(std::vector<Extent> regions, Extents image_data);
  GuestMemory memory() const { return {pid(), regions_}; }
  /// Before the guest or its devices have touched the memory.
  Result<void> write_patch(const delta::Stack& patch);
  /// For an orphan: lets it go on, and waits for any change of image that its last owner began.
  Result<void> settle();
  /// Returns when the reads from its disks that are under way have ended.
  virtual Result<void> finish_disk_reads() = 0;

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
  void kill();
  Result<Extents> track_writes();

  Path folder_;
  jail::Cell cell_;
  /// No VMM ends when its guest halts, and Firecracker has no power to turn off.
  std::atomic<bool> has_halted_ = false;
  Console console_{[this] {
    has_halted_ = true;
    kill();
  }};
  std::vector<Extent> regions_;
  Extents image_data_;
  mapper::WriteTracker tracker_;
  /// A write from outside counts when it pins its pages, and fills them later without a fault.
  std::mutex writing_;
};

}  // namespace unclone::vmm
