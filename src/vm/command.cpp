#include "vm/command.h"

#include <csignal>
#include <thread>

#include "wire/image.h"

namespace unclone::vm {
namespace {

constexpr std::uint64_t kOnlyReader = 1;

}  // namespace

Result<wire::Exit> follow(const Guest& guest, std::uint32_t process, Deadline deadline,
                          const OutputSink& sink) {
  for (wire::Cursor cursor; !deadline.passed();) {
    const wire::Output output =
        TRY(guest.call(wire::ReadOutput{process, kOnlyReader, cursor}, deadline));
    TRY(sink(output));
    cursor = output.next;
    if (!output.exit) continue;
    guest.channel->post(wire::Detach{process, kOnlyReader, true}, best_effort<wire::Done>);
    return *output.exit;
  }
  return fail(Fault::timeout, "timed out waiting for a command");
}

Result<wire::Exit> run_command(const Guest& guest, wire::StartProcess command, Deadline deadline,
                               const OutputSink& sink) {
  command.reader = kOnlyReader;
  return follow(guest, TRY(guest.call(command, deadline)).id, deadline, sink);
}

InputSource input_from(const Fd& file) {
  return [&file, at = std::uint64_t{0}](std::span<char> room) mutable -> Result<std::size_t> {
    const std::size_t count = TRY(file.read_at(at, room));
    at += count;
    return count;
  };
}

Result<wire::Exit> feed_command(const Guest& guest, wire::StartProcess command, Deadline deadline,
                                const InputSource& input, const OutputSink& sink) {
  command.reader = kOnlyReader;
  command.input = true;
  const std::uint32_t process = TRY(guest.call(command, deadline)).id;
  const auto kill = [&] { best_effort(guest.call(wire::Signal{process, SIGKILL})); };
  Result<std::size_t> count = 1;
  // A process whose output nobody reads would stop reading.
  std::jthread feeder([&] {
    for (std::string piece(wire::kMaxData, '\0'); *count > 0;) {
      count = input(piece);
      if (!count) return kill();
      const wire::WriteInput write{process, piece.substr(0, *count), *count == 0};
      if (!guest.call(write, deadline)) return;
    }
  });
  Result<wire::Exit> exit = follow(guest, process, deadline, sink);
  if (!exit) kill();
  feeder.join();
  TRY(count);
  return exit;
}

wire::StartProcess shell_command(std::string script) {
  return {.arguments = {"/bin/sh", "-c", std::move(script)}, .user = wire::kRoot};
}

Result<void> rehearse_command(const Guest& guest, wire::StartProcess command, Deadline deadline) {
  Transcript transcript;
  const wire::Exit exit = TRY(run_command(guest, std::move(command), deadline, transcript.sink()));
  if (exit.status == 126 || exit.status == 127) return {};
  return require_success(exit, transcript);
}

OutputSink Transcript::sink() {
  return [this](const wire::Output& output) {
    text += output.out + output.err;
    text.erase(0, text.size() - std::min(text.size(), kKept));
    return Result<void>();
  };
}

Result<void> require_success(const wire::Exit& exit, const Transcript& transcript) {
  if (exit.status == 0) return {};
  return fail(Fault::failed, "exited with status {}{}", exit.status,
              quote_tail(transcript.text, 20));
}

Result<void> run_script(const Guest& guest, std::string script, Deadline deadline) {
  Transcript transcript;
  const wire::Exit exit =
      TRY(run_command(guest, shell_command(std::move(script)), deadline, transcript.sink()));
  return require_success(exit, transcript);
}

}  // namespace unclone::vm
