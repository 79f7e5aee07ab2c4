// The objects that one snapshot needs, as several threads store them at once.
#pragma once

#include <atomic>
#include <semaphore>

#include "delta/delta.h"
#include "store/store.h"

namespace unclone::snapshots {

/// Asked before about that many bytes are written. What it returns is held until they have been.
using AdmitBytes = std::function<Result<std::shared_ptr<void>>(std::uint64_t bytes)>;

/// Sweeps must be held off for as long as it lives.
class Saving {
 public:
  Saving(store::Store store, store::Survey survey, AdmitBytes admit = {})
      : store_(std::move(store)), survey_(std::move(survey)), admit_(std::move(admit)) {}

  Result<bool> has(const std::string& name) const { return store_.seems_whole(survey_, name); }
  Result<void> put(const store::NewObject& object);
  std::uint64_t written() const { return written_; }

  /// For a delta or an image with that much data in its part `part`.
  store::Hints hints_for(std::uint64_t size, const char* part,
                         std::span<const delta::Origin> origins) const;

 private:
  const store::Store store_;
  const store::Survey survey_;
  const AdmitBytes admit_;
  /// Each can keep all cores busy, and has buffers of tens of MiB.
  std::counting_semaphore<> puts_{3};
  std::atomic<std::uint64_t> written_ = 0;
};

}  // namespace unclone::snapshots
