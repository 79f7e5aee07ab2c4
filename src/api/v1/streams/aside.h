// Work on the host's files, for a Source or a Sink.
#pragma once

#include <memory>

#include "base/process/tasks.h"
#include "base/result.h"

namespace unclone::api::v1 {

/// The server's thread must not wait for a disk. `done` gets what `job` returns.
template <class Job, class Done>
void run_aside(Job job, const Done& done) {
  static Tasks jobs(4096);
  if (!jobs.start([job = std::move(job), done] { done(job()); }))
    done(fail(Fault::busy, "too many files are being copied; try again"));
}

/// Freeing a long file that has no name takes a while.
template <class File>
void close_aside(std::unique_ptr<File> file) {
  if (!file) return;
  run_aside(
      [closing = std::make_shared<std::unique_ptr<File>>(std::move(file))] {
        *closing = nullptr;
        return Result<void>();
      },
      &best_effort<void>);
}

}  // namespace unclone::api::v1
