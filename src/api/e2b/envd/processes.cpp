// The service process.Process: commands and terminals, which E2B names by their PID.
#include <csignal>
#include <cstring>

#include "api/e2b/envd/entries.h"
#include "api/e2b/envd/envelope.h"
#include "api/e2b/envd/stream.h"
#include "api/v1/streams/process_streams.h"
#include "base/text/base64.h"
#include "scan/variables.h"

namespace unclone::api::envd {
namespace {

constexpr std::size_t kLongestNote = std::size_t{32} << 10;

Result<Fields> required_object(const Fields& fields, std::string_view name, Fields::Names known) {
  if (std::optional<Fields> found = TRY(fields.object(name, known))) return *std::move(found);
  return fail(Fault::invalid, "{} is missing", name);
}

Response empty_message() {
  return json_response(Json::object());
}

/// What a client said to start a process, and is told again in a list.
struct Config {
  static Result<Config> read(const Fields& fields) {
    Config config{{TRY(fields.text("cmd")).value_or("")},
                  TRY(fields.environment("envs")),
                  TRY(fields.text("cwd")).value_or("")};
    if (config.arguments.front().empty()) return fail(Fault::invalid, "cmd is missing");
    if (const Json* const more = fields.find("args")) {
      if (!more->is_array() || !std::ranges::all_of(*more, v1::is_plain_text))
        return fail(Fault::invalid, "args must be a list of strings, with no NUL");
      for (const Json& argument : *more) config.arguments.push_back(argument.get<std::string>());
    }
    return config;
  }

  /// A process that has no note is known only by the start of its command line.
  static Config of(const wire::ProcessInfo& process) {
    return Fields::parse(process.note, {"cmd", "args", "envs", "cwd"})
        .and_then(read)
        .value_or(Config{process.arguments});
  }

  Json json() const {
    Json json = {{"cmd", arguments.empty() ? "" : arguments.front()},
                 {"args", Json::array()},
                 {"envs", Json::object()}};
    for (std::size_t at = 1; at < arguments.size(); ++at) json["args"].push_back(arguments[at]);
    for (const std::string& entry : environment) {
      json["envs"][entry.substr(0, entry.find('='))] =
          scan::is_key(entry).value_or(true) ? "***" : entry.substr(entry.find('=') + 1);
    }
    if (!directory.empty()) json["cwd"] = directory;
    return json;
  }

  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::string directory;
};

Result<wire::Terminal> read_pty(const Fields& body) {
  const Fields size =
      TRY(required_object(TRY(required_object(body, "pty", {"size"})), "size", {"cols", "rows"}));
  // A size of 0 is left out of the JSON.
  return wire::Terminal{
      static_cast<std::uint16_t>(TRY(size.number("rows", 0, 10'000)).value_or(0)),
      static_cast<std::uint16_t>(TRY(size.number("cols", 0, 10'000)).value_or(0))};
}

Result<std::string> find_directory(const Call& call, const std::string& given,
                                   const std::string& user) {
  if (given.empty()) return given;
  const Result<std::string> path = folder_at(call, location_of(given, user));
  if (path || path.error().fault != Fault::not_found) return about("cwd", path);
  return fail(Fault::invalid, "cwd: {}", path.error().message);
}

Result<wire::StartProcess> read_start(const Call& call) {
  const Fields body = TRY(call.body({"process", "pty", "stdin"}));
  const Config config =
      TRY(Config::read(TRY(required_object(body, "process", {"cmd", "args", "envs", "cwd"}))));
  wire::StartProcess command{config.arguments, config.environment};
  command.input = TRY(body.flag("stdin")).value_or(true);
  if (body.find("pty") != nullptr) command.terminal = TRY(read_pty(body));
  if (command.terminal && !command.input)
    return fail(Fault::invalid, "a terminal always has stdin");
  command.user = TRY(call.user());
  command.directory = TRY(find_directory(call, config.directory, command.user));
  command.timeout_ms = call.timeout.value_or(0ms).count();
  command.reader = v1::new_reader();
  if (std::string note = to_text(config.json()); note.size() <= kLongestNote)
    command.note = std::move(note);
  TRY(call.reconfigure.watch_keys(call.sandbox, command.environment));
  return command;
}

Json end_json(const wire::Exit& exit) {
  const bool exited = exit.signal == 0;
  const char* const signal = ::sigdescr_np(exit.signal);
  const std::string status =
      exited ? fmt::format("exit status {}", exit.status)
             : "signal: " + (signal != nullptr ? to_lower(signal) : std::to_string(exit.signal));
  Json json = {{"exitCode", exited ? exit.status : -1}, {"exited", exited}, {"status", status}};
  if (!exited || exit.status != 0)
    json["error"] = exit.timed_out ? "its timeout has passed" : status;
  if (exit.out_of_memory) json["error"] = status + " (out of memory)";
  return json;
}

std::string output_events(const wire::Output& output, bool on_terminal) {
  std::string events;
  const auto add = [&](std::string_view stream, const std::string& data) {
    if (!data.empty())
      events +=
          envelope(fmt::format(R"({{"event":{{"data":{{"{}":"{}"}}}}}})", stream, to_base64(data)));
  };
  add(on_terminal ? "pty" : "stdout", output.out);
  add("stderr", output.err);
  if (output.exit) events += envelope(to_text({{"event", {{"end", end_json(*output.exit)}}}}));
  return events;
}

Response follow_process(const Call& call, const Pace& pace,
                        std::shared_ptr<service::Instance> instance,
                        const wire::ProcessInfo& process, std::uint64_t reader) {
  auto events =
      v1::stream_output(std::move(instance), wire::ReadOutput{process.id, reader, process.written},
                        envelope(to_text({{"event", {{"start", {{"pid", process.pid}}}}}})),
                        [on_terminal = process.on_terminal](
                            const Result<wire::Output>& output) -> http::Source::Piece {
                          if (!output) return Failure(output.error());
                          return output_events(*output, on_terminal);
                        });
  return stream_response(call, pace, std::move(events), R"({"event":{"keepalive":{}}})");
}

Failure no_process(std::int64_t pid) {
  return fail(Fault::not_found, "no command with the PID {} runs", pid);
}

Result<wire::ProcessInfo> selected_process(const Call& call, const Fields& body) {
  const auto pid = TRY(TRY(required_object(body, "process", {"pid"})).number("pid", 0, UINT32_MAX));
  if (!pid) return fail(Fault::invalid, "pid is missing");
  for (const wire::ProcessInfo& process : TRY(call.ask(wire::ListProcesses{})).processes) {
    if (process.pid == *pid && !process.exit) return process;
  }
  return no_process(*pid);
}

Result<Response> start_process(const Call& call) {
  const Pace pace = TRY(Pace::of(call));
  const auto instance = TRY(call.streaming());
  const wire::StartProcess command = TRY(read_start(call));
  return follow_process(call, pace, instance, TRY(call.ask(command)), command.reader);
}

/// As on E2B, the stream begins with what is written from now on.
Result<Response> connect_process(const Call& call) {
  const Pace pace = TRY(Pace::of(call));
  const auto instance = TRY(call.streaming());
  const wire::ProcessInfo process = TRY(selected_process(call, TRY(call.body({"process"}))));
  return follow_process(call, pace, instance, process, v1::new_reader());
}

Result<Response> list_processes(const Call& call) {
  TRY(call.body({}));
  Json items = Json::array();
  for (const wire::ProcessInfo& process : TRY(call.ask(wire::ListProcesses{true})).processes) {
    if (!process.exit)
      items.push_back({{"pid", process.pid}, {"config", Config::of(process).json()}});
  }
  return json_response({{"processes", items}});
}

Result<Response> send_input(const Call& call) {
  const Fields body = TRY(call.body({"process", "input"}));
  const Fields input = TRY(required_object(body, "input", {"stdin", "pty"}));
  const wire::ProcessInfo process = TRY(selected_process(call, body));
  const std::string_view stream = process.on_terminal ? "pty" : "stdin";
  const std::optional<std::string> text = TRY(input.text(stream, http::kLargestBody));
  if (!text || input.find(process.on_terminal ? "stdin" : "pty") != nullptr)
    return fail(Fault::invalid, "process {} takes its input as {}", process.pid, stream);
  std::optional<std::string> data = from_base64(*text);
  if (!data) return fail(Fault::invalid, "{} must be in base64", stream);
  TRY(call.ask(wire::WriteInput{process.id, *std::move(data)}));
  return empty_message();
}

Result<Response> close_stdin(const Call& call) {
  const wire::ProcessInfo process = TRY(selected_process(call, TRY(call.body({"process"}))));
  if (process.on_terminal)
    return fail(Fault::invalid, "a terminal's input cannot be closed; send Ctrl-D");
  TRY(call.ask(wire::WriteInput{process.id, {}, true}));
  return empty_message();
}

Result<int> read_signal(const Json* given) {
  if (given != nullptr && (*given == "SIGNAL_SIGKILL" || *given == SIGKILL)) return SIGKILL;
  if (given != nullptr && (*given == "SIGNAL_SIGTERM" || *given == SIGTERM)) return SIGTERM;
  return fail(Fault::invalid, "signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
}

Result<Response> send_signal(const Call& call) {
  const Fields body = TRY(call.body({"process", "signal"}));
  const int signal = TRY(read_signal(body.find("signal")));
  const wire::ProcessInfo process = TRY(selected_process(call, body));
  const Result<wire::Done> sent = call.ask(wire::Signal{process.id, signal});
  if (sent) return empty_message();
  // It has ended since it was listed.
  return sent.error().fault == Fault::conflict ? no_process(process.pid) : Failure(sent.error());
}

Result<Response> resize_terminal(const Call& call) {
  const Fields body = TRY(call.body({"process", "pty"}));
  const wire::Terminal size = TRY(read_pty(body));
  TRY(call.ask(wire::Resize{TRY(selected_process(call, body)).id, size}));
  return empty_message();
}

}  // namespace

Routes kProcessRoutes = {
    {"POST", "/process.Process/Start", Style::stream, start_process},
    {"POST", "/process.Process/Connect", Style::stream, connect_process},
    {"POST", "/process.Process/List", Style::unary, list_processes},
    {"POST", "/process.Process/SendInput", Style::unary, send_input},
    {"POST", "/process.Process/CloseStdin", Style::unary, close_stdin},
    {"POST", "/process.Process/SendSignal", Style::unary, send_signal},
    {"POST", "/process.Process/Update", Style::unary, resize_terminal},
};

}  // namespace unclone::api::envd
