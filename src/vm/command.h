// Running a command in a guest and waiting for it.
#pragma once

#include <functional>

#include "vm/guest.h"
#include "wire/processes.h"

namespace unclone::vm {

using OutputSink = std::function<Result<void>(const wire::Output&)>;

/// Passes on a process's output, from the oldest that the agent has, until the process ends.
Result<wire::Exit> follow(const Guest& guest, std::uint32_t process, Deadline deadline,
                          const OutputSink& sink);

/// Starts a process, and passes on all its output.
Result<wire::Exit> run_command(const Guest& guest, wire::StartProcess command, Deadline deadline,
                               const OutputSink& sink);

/// Fills the start of `room`, and returns with how many bytes. 0 is the end.
using InputSource = std::function<Result<std::size_t>(std::span<char> room)>;
/// `file` must outlast it.
InputSource input_from(const Fd& file);

/// As run_command. The process reads `input`, or as much of it as it cares to.
Result<wire::Exit> feed_command(const Guest& guest, wire::StartProcess command, Deadline deadline,
                                const InputSource& input, const OutputSink& sink);

/// As root, whatever the image's user is.
wire::StartProcess shell_command(std::string script);

/// Runs a command only for the code that this touches, so an image may lack the program.
Result<void> rehearse_command(const Guest& guest, wire::StartProcess command,
                              Deadline deadline = kCallTimeout);

/// The end of a process's output, with both streams as they came.
struct Transcript {
  static constexpr std::size_t kKept = std::size_t{64} << 10;

  OutputSink sink();
  std::string text;
};

/// Any status but 0 is an error that quotes the transcript.
Result<void> require_success(const wire::Exit& exit, const Transcript& transcript);

/// Runs a script as root, and requires success.
Result<void> run_script(const Guest& guest, std::string script, Deadline deadline = kCallTimeout);

}  // namespace unclone::vm
