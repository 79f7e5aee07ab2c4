// A user and group ID that nothing else on the host has.
//
// Each is a file in kClaims, named after the ID. Its first line is the folder that the cell works
// in, and the others are the cell's cgroups. The owner and the confined process both hold it
// locked. The ID is free once the file is gone, which takes the lock and the removal of the
// cgroups: a process cannot free its ID by closing the descriptor, as a cgroup in use cannot be
// removed.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/io/fd.h"

namespace unclone::jail {

inline constexpr const char* kClaims = "/run/unclone/cells";
inline constexpr std::uint32_t kIdCount = 65536;

class Claim {
 public:
  static Result<Claim> take(std::uint32_t first_id);
  /// Shares the claim on `id`, if that is for a cell in `folder`.
  static std::optional<Claim> adopt(std::uint32_t id, const Path& folder);
  /// Frees those that nobody holds.
  static void sweep();

  Claim(Claim&&) noexcept = default;
  Claim& operator=(Claim&&) = delete;
  /// The process must be gone. What cannot be removed yet is left to a sweep.
  ~Claim();

  std::uint32_t id() const { return id_; }
  std::string cgroup_name() const;
  /// Read-only, for the process to inherit.
  const Fd& lock() const { return lock_; }
  /// Comes before the cgroups are made, so that no crash can hide one.
  Result<void> record(const Path& folder, std::span<const Path> cgroups) const;

 private:
  Claim(std::uint32_t id, Fd lock) : id_(id), lock_(std::move(lock)) {}
  Path path() const;

  std::uint32_t id_;
  Fd lock_;
};

}  // namespace unclone::jail
