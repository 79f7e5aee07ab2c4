// The audit's native probes. This is an ordinary program, and the agent knows nothing of it.
//
// Like the Python, Node and Java probes it prints one line when it is ready, and answers each line
// of its input with one line of "name=value" fields, separated by tabs. A probe that fails gives
// "name=!cause".
//
// With arguments it is the relay to those programs instead:
//   start NAME COMMAND... | serve COMMAND... | ask NAME REQUEST
#include <algorithm>
#include <iostream>
#include <string>

#include "base/deadline.h"
#include "base/text/text.h"
#include "probes/drawer.h"
#include "probes/machine.h"
#include "probes/network.h"
#include "probes/own_state.h"
#include "probes/relay.h"
#include "probes/ssh.h"

namespace unclone::probes {
namespace {

void print(std::string_view name, const Result<std::string>& value) {
  std::cout << name << '=' << (value ? *value : '!' + value.error().message) << '\t';
}

void print_all(std::span<const Reading> readings) {
  for (const Reading& reading : readings) print(reading.name, reading.read());
}

void print_chosen(std::span<const std::string_view> names, std::uint16_t ssh_port) {
  const auto is_chosen = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  for (const auto readings : {machine_readings(), own_state_readings(), network_readings()}) {
    for (const Reading& reading : readings) {
      if (is_chosen(reading.name)) print(reading.name, reading.read());
    }
  }
  if (is_chosen("ssh_host_key")) print("ssh_host_key", fetch_ssh_host_key(ssh_port));
}

/// "machine", "servers SSH_PORT", "read SSH_PORT NAME...", "clock", "draw TAG", or
/// "window FIRST COUNT STOP".
void answer(std::string_view request, Drawer& drawer) {
  std::vector<std::string_view> words = split(request, ' ');
  words.resize(std::max<std::size_t>(words.size(), 4));
  const auto number = [&](std::size_t at) {
    return parse_number<std::uint64_t>(words[at]).value_or(0);
  };
  if (words[0] == "machine") {
    print_all(machine_readings());
  } else if (words[0] == "servers") {
    print_all(own_state_readings());
    print_all(network_readings());
    print("ssh_host_key", fetch_ssh_host_key(static_cast<std::uint16_t>(number(1))));
  } else if (words[0] == "read") {
    print_chosen(words, static_cast<std::uint16_t>(number(1)));
  } else if (words[0] == "clock") {
    print("wall_clock", std::to_string(wall_clock_now()));
  } else if (words[0] == "draw") {
    drawer.start(words[1]);
  } else if (words[0] == "window") {
    drawer.stop_at(number(3));
    print("window", drawer.values(number(1), number(2)));
    print("monotonic_clock", drawer.clock_around(number(1)));
  }
  std::cout << '\n' << std::flush;
}

/// A program's failure is a reading too, under the program's name.
int relay(std::span<char*> words) {
  if (words.size() < 3) return 2;
  const std::string_view verb = words[0];
  const std::string name = words[1];
  Result<std::string> line = fail(Fault::invalid, "there is no request {}", verb);
  if (verb == "start") line = start_program(name, words.subspan(2));
  if (verb == "serve") line = start_server(words.subspan(1));
  if (verb == "ask") line = ask_program(name, words[2]);
  if (!line) print(name, line);
  std::cout << line.value_or("\n");
  return 0;
}

}  // namespace
}  // namespace unclone::probes

// NOLINTNEXTLINE(bugprone-exception-escape): the audit reports a probe that dies
int main(int argc, char** argv) {
  if (argc > 1) return unclone::probes::relay(std::span(argv, argc).subspan(1));
  static unclone::probes::Drawer drawer;
  unclone::probes::answer("machine", drawer);
  for (std::string request; std::getline(std::cin, request);) {
    unclone::probes::answer(request, drawer);
  }
}
