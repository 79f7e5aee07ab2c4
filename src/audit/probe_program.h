// A program in a guest that answers each line of its input with a line of readings.
#pragma once

#include "audit/finding.h"
#include "vm/guest.h"
#include "wire/processes.h"

namespace unclone::audit {

/// A value, so that each clone of the guest can go on from where the conversation was captured.
class ProbeProgram {
 public:
  static constexpr Milliseconds kPatience = 2 * vm::kCallTimeout;

  /// Starts it, and waits for its first line: by then it has drawn from every generator.
  /// If it cannot run, the cause becomes the answer of each of `probes`.
  static ProbeProgram start(const vm::Guest& guest, std::vector<std::string> arguments,
                            std::vector<std::string> probes, Deadline ready = kPatience);

  std::span<const std::string> probes() const { return probes_; }

  /// If the program fails, every probe of its own gets the error.
  Readings ask(const vm::Guest& guest, std::string request);

 private:
  Result<std::string> read_line(const vm::Guest& guest, Deadline deadline);

  std::vector<std::string> probes_;
  Result<std::uint32_t> process_;
  wire::Cursor cursor_;
};

/// From "name=value", separated by tabs. A value that starts with '!' is an error.
Readings parse_readings(std::string_view line);

}  // namespace unclone::audit
