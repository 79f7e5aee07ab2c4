// The routes that run commands in a sandbox.
#include <csignal>
#include <cstring>

#include "api/v1/secrets.h"
#include "api/v1/streams/process_streams.h"
#include "vm/command.h"

namespace unclone::api::v1 {
namespace {

Result<wire::Terminal> read_terminal(const Fields& size) {
  wire::Terminal terminal;
  terminal.rows = TRY(size.number("rows", 1, 10'000)).value_or(terminal.rows);
  terminal.columns = TRY(size.number("columns", 1, 10'000)).value_or(terminal.columns);
  return terminal;
}

Result<std::vector<std::string>> read_command_line(const Json* given) {
  if (given != nullptr && is_plain_text(*given)) return vm::shell_command(*given).arguments;
  if (given != nullptr && given->is_array() && !given->empty() &&
      std::ranges::all_of(*given, is_plain_text)) {
    return given->get<std::vector<std::string>>();
  }
  return fail(Fault::invalid,
              "command must be a list of arguments, or one string for the shell, with no NUL");
}

Result<wire::StartProcess> read_command(const Call& call) {
  const Fields body = TRY(call.body(
      {"command", "env", "secret_env", "user", "cwd", "timeout_seconds", "stdin", "terminal"}));
  wire::StartProcess command;
  command.arguments = TRY(read_command_line(body.find("command")));
  command.environment = TRY(body.environment("env"));
  command.secret_environment = TRY(body.environment("secret_env"));
  for (const std::string& entry : command.secret_environment) {
    TRY(check_secret_name(entry.substr(entry.find('=') + 1)));
  }
  command.user = TRY(body.text("user")).value_or("");
  command.directory = TRY(body.text("cwd")).value_or("");
  command.timeout_ms = TRY(body.seconds("timeout_seconds")).value_or(0ms).count();
  command.input = TRY(body.flag("stdin")).value_or(false);
  if (const auto size = TRY(body.object("terminal", {"rows", "columns"})))
    command.terminal = TRY(read_terminal(*size));
  if (!command.environment.empty())
    TRY(call.reconfigure.watch_keys(TRY(call.sandbox()).id, command.environment));
  return command;
}

Result<std::uint32_t> process_in(const Call& call) {
  if (const auto id = parse_number<std::uint32_t>(call.slots.at(1))) return *id;
  return fail(Fault::not_found, "there is no process '{}'", printable(call.slots[1].substr(0, 20)));
}

Result<Response> execute(const Call& call) {
  const auto instance = TRY(call.streaming());
  wire::StartProcess command = TRY(read_command(call));
  command.reader = new_reader();
  return line_stream(stream_output(instance, TRY(instance->call(command)), command.reader, {}));
}

Result<Response> start_in_background(const Call& call) {
  const auto instance = TRY(call.instance());
  return json_response(process_json(TRY(instance->call(TRY(read_command(call))))), 201);
}

Result<Response> list_processes(const Call& call) {
  Json items = Json::array();
  for (const wire::ProcessInfo& process :
       TRY(TRY(call.instance())->call(wire::ListProcesses{})).processes) {
    items.push_back(process_json(process));
  }
  return json_response({{"items", items}});
}

Result<Response> attach(const Call& call) {
  const auto instance = TRY(call.streaming());
  const std::uint32_t id = TRY(process_in(call));
  wire::Cursor from;
  from.out = TRY(call.number("stdout_offset", 0, INT64_MAX)).value_or(0);
  from.err = TRY(call.number("stderr_offset", 0, INT64_MAX)).value_or(0);
  for (const wire::ProcessInfo& process : TRY(instance->call(wire::ListProcesses{})).processes) {
    if (process.id == id) return line_stream(stream_output(instance, process, new_reader(), from));
  }
  return fail(Fault::not_found, "there is no process {}", id);
}

Result<Response> write_input(const Call& call) {
  const auto instance = TRY(call.streaming());
  const std::uint32_t id = TRY(process_in(call));
  const bool close = TRY(call.flag("close"));
  return Response{.sink = stream_input(instance, id, close)};
}

/// "TERM", "sigterm" or 15.
Result<int> read_signal(const Json* given) {
  std::string name = given == nullptr
                         ? "term"
                         : to_lower(given->is_string() ? given->get<std::string>() : given->dump());
  if (name.starts_with("sig")) name.erase(0, 3);
  for (int number = 1; number < NSIG; ++number) {
    const char* const known = ::sigabbrev_np(number);
    if (name == std::to_string(number) || (known != nullptr && name == to_lower(known)))
      return number;
  }
  return fail(Fault::invalid, "signal must be a name such as TERM, or a number from 1 to 64");
}

Result<Response> send_signal(const Call& call) {
  const auto instance = TRY(call.instance());
  const Fields body = TRY(call.body({"signal"}));
  TRY(instance->call(wire::Signal{TRY(process_in(call)), TRY(read_signal(body.find("signal")))}));
  return Response();
}

Result<Response> resize(const Call& call) {
  const auto instance = TRY(call.instance());
  TRY(instance->call(wire::Resize{TRY(process_in(call)),
                                  TRY(read_terminal(TRY(call.body({"rows", "columns"}))))}));
  return Response();
}

}  // namespace

Routes kProcessRoutes = {
    {"POST", "/sandboxes/{id}/exec", Rank::sandbox, execute, "", Route::Body::json},
    {"POST", "/sandboxes/{id}/processes", Rank::sandbox, start_in_background, "",
     Route::Body::json},
    {"GET", "/sandboxes/{id}/processes", Rank::sandbox, list_processes},
    {"GET", "/sandboxes/{id}/processes/{process}/output", Rank::sandbox, attach,
     "stdout_offset stderr_offset"},
    {"POST", "/sandboxes/{id}/processes/{process}/stdin", Rank::sandbox, write_input, "close",
     Route::Body::stream},
    {"POST", "/sandboxes/{id}/processes/{process}/signal", Rank::sandbox, send_signal, "",
     Route::Body::json},
    {"POST", "/sandboxes/{id}/processes/{process}/resize", Rank::sandbox, resize, "",
     Route::Body::json},
};

}  // namespace unclone::api::v1
