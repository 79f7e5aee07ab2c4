// A guest's whole memory, in a sealed file that any number of clones map copy-on-write.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/io/sparse.h"

namespace unclone::vmm {

/// The name of the memory file, by which its mapping is found in a VMM.
inline constexpr const char* kMemoryFileName = "unclone-memory";

/// Whether a link in /proc leads to a memory file of that name, or to a streamed one.
bool leads_to_memory_file(const Path& link, std::string_view name);

/// One exists only if all of its content arrived intact. The seal then keeps anyone, root
/// included, from changing it, so it need not be checked again at each restore.
class VerifiedImage {
 public:
  /// Writes the image's content to the sink that it is given, and fails if any of it is suspect.
  using Source = std::function<Result<void>(const PieceSink&)>;

  static Result<VerifiedImage> assemble(std::uint64_t size, const Source& source);
  /// A memory file of that name, which this process has filled.
  static Result<VerifiedImage> seal(Fd file);
  static Result<VerifiedImage> blank(std::uint64_t size);
  /// An image that another process assembled, whose seals show that it has not changed since, or
  /// one that another process streams, and verifies page by page.
  static Result<VerifiedImage> adopt(Fd file);

  const Fd& file() const { return file_; }
  std::uint64_t size() const { return size_; }
  /// In order. All the rest is zeros.
  const std::vector<Extent>& data() const { return data_; }
  /// Why a guest on a streamed image may be stalled or dead, if its image is the reason.
  std::optional<Error> trouble() const;
  /// How often one of its pages was wanted and could not be fetched. Empty unless it is arriving.
  std::optional<std::uint64_t> failed_reads() const;
  Result<void> wait_for_all() const;
  bool is_streamed() const { return is_streamed_; }
  /// It was streamed, and is all here. Clones start faster from a sealed copy.
  bool has_arrived() const { return is_streamed_ && !trouble(); }

  /// The host memory that the image occupies.
  std::uint64_t resident() const;

 private:
  VerifiedImage(Fd file, std::uint64_t size, std::vector<Extent> data)
      : file_(std::move(file)), size_(size), data_(std::move(data)) {}

  Fd file_;
  std::uint64_t size_;
  /// Noted once, as a clone that reads a hole makes the file allocate it.
  std::vector<Extent> data_;
  bool is_streamed_ = false;
};

}  // namespace unclone::vmm
