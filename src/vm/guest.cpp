#include "vm/guest.h"

namespace unclone::vm {
namespace {

constexpr std::string_view kPanic = "Kernel panic";

std::string telling_lines(std::string_view console) {
  const auto through_last = [&](std::string_view text) {
    return console.substr(0, console.find('\n', console.rfind(text)));
  };
  const std::string_view to_panic = through_last(kPanic);
  const std::string_view to_oops = through_last(" [#1] ");
  if (to_panic.size() == console.size() || to_oops.size() >= to_panic.size())
    return quote_tail(to_panic, 10);
  // An oops names the fault and its place, and then fills the last lines with registers.
  const std::size_t place = to_panic.find("RIP: ", to_oops.size());
  return quote_tail(to_panic.substr(0, to_panic.find('\n', place)), 8) + "\n  | ..." +
         quote_tail(to_panic, 1);
}

std::string describe_end(vmm::Vm& vm) {
  // Its descriptors close a moment before it has a status.
  const std::optional<int> status = vm.exit_status(500ms);
  if (status > 128) return fmt::format(": its VMM was killed by signal {}", *status - 128);
  if (vm.console().find(kPanic) != std::string::npos) return ": its kernel panicked";
  if (status == 0) return ": it shut down or rebooted";
  return status ? fmt::format(": its VMM ended with status {}", *status) : "";
}

}  // namespace

std::string console_excerpt(std::string_view console) {
  const std::string lines = telling_lines(console);
  return lines.empty() ? lines : "\nthe guest's console ended with:" + lines;
}

Result<Guest> Guest::connect(WorkFolder&& folder, std::unique_ptr<vmm::Vm>&& vm,
                             catalog::Blueprint blueprint, Channel::Past past) {
  std::unique_ptr<vmm::Line> line = TRY(vm->dial());
  Guest guest(std::move(folder));
  guest.vm = std::move(vm);
  guest.channel = std::make_shared<Channel>(std::move(line), past);
  guest.blueprint = std::move(blueprint);
  return guest;
}

Guest::~Guest() {
  if (channel) channel->close({Fault::guest, "the VM was stopped"});
}

Error Guest::with_memory_trouble(Error error) const {
  const std::optional<Error> trouble = memory ? memory->image.trouble() : std::nullopt;
  if (!trouble) return error;
  return {trouble->fault == Fault::damaged ? Fault::damaged : error.fault,
          error.message + "; " + trouble->message};
}

Error Guest::with_cause_of_death(Error death) const {
  if (vmm::is_hang_up(death)) {
    const std::string end = describe_end(*vm);
    death.message += disk && disk->has_failed() ? ": the server of its disk was killed" : end;
  }
  return with_memory_trouble(std::move(death));
}

}  // namespace unclone::vm
