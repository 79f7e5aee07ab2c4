#include "cli/mcp/server.h"

#include <unistd.h>

#include <array>
#include <map>

#include "base/process/repeating.h"
#include "base/process/tasks.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "cli/mcp/message.h"
#include "cli/terminal.h"

namespace unclone::cli::mcp {
namespace {

constexpr std::size_t kLongestLine = 64 * kMiB;
constexpr std::size_t kMostCalls = 64;

/// In this version each request names it. The older ones, newest first, begin with `initialize`.
constexpr const char* kStatelessVersion = "2026-07-28";
constexpr std::array kHandshakeVersions = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr const char* kVersionKey = "io.modelcontextprotocol/protocolVersion";
constexpr const char* kCapabilitiesKey = "io.modelcontextprotocol/clientCapabilities";

Json server_info() {
  return {{"name", "unclone"}, {"version", UNCLONE_VERSION}};
}

Json all_versions() {
  Json versions = kHandshakeVersions;
  versions.insert(versions.begin(), kStatelessVersion);
  return versions;
}

bool is_stateless(const Message& request) {
  return request.params.at("_meta").contains(kVersionKey);
}

Json tool_listing(const Tool& tool) {
  return {{"name", tool.name},
          {"description", tool.description},
          {"inputSchema", input_schema(tool.parameters)},
          {"annotations",
           {{"readOnlyHint", tool.effect == Effect::reads},
            {"destructiveHint", tool.effect >= Effect::overwrites},
            {"openWorldHint", tool.effect == Effect::anything}}}};
}

Json tool_result(const Result<Reply>& reply) {
  Json content = Json::array();
  const auto add = [&](std::string_view text) {
    content.push_back({{"type", "text"}, {"text", text}});
  };
  add(reply ? trim(api::to_text(reply->facts)) : reply.error().message);
  if (reply && !reply->text.empty()) add(reply->text);
  return {{"content", std::move(content)}, {"isError", !reply}};
}

Result<Reply> run_tool_call(const Tool& tool, Json given, const std::atomic<bool>& cancelled) {
  try {
    Json arguments = TRY(checked_arguments(tool.parameters, std::move(given)));
    Call call{TRY(Client::connect()), std::move(arguments), cancelled};
    return tool.run(call);
  } catch (const std::exception& surprise) {
    return fail(Fault::internal, "{}", surprise.what());
  }
}

/// The answers to one line. They are sent when the last of its requests lets go of this.
class Answers {
 public:
  explicit Answers(bool is_batch) : is_batch_(is_batch) {}
  Answers(const Answers&) = delete;
  Answers& operator=(const Answers&) = delete;
  ~Answers() {
    if (all_.empty()) return;
    best_effort(print((is_batch_ ? '[' + join(all_, ",") + ']' : all_.front()) + '\n'));
  }

  void succeed(const Message& request, Json result) {
    if (is_stateless(request)) {
      result["resultType"] = "complete";
      result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
    }
    add(request, "result", std::move(result));
  }

  void refuse(const Message& request, ErrorCode code, std::string_view why, Json data = {}) {
    Json error = {{"code", code}, {"message", why}};
    if (!data.is_null()) error["data"] = std::move(data);
    add(request, "error", std::move(error));
  }

 private:
  void add(const Message& request, const char* kind, Json value) {
    std::string text =
        api::to_text({{"jsonrpc", "2.0"}, {"id", request.id}, {kind, std::move(value)}});
    text.pop_back();
    const std::scoped_lock lock(mutex_);
    all_.push_back(std::move(text));
  }

  bool is_batch_;
  std::mutex mutex_;
  std::vector<std::string> all_;
};

class Server {
 public:
  Server(const Tools& tools, std::string instructions)
      : tools_(&tools), instructions_(std::move(instructions)) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// A client that closes the input right after a quick call still gets its answer.
  ~Server() {
    tasks_.wait(1s);
    const std::scoped_lock lock(mutex_);
    for (auto& [id, call] : under_way_) call.cancelled = true;
  }

  void take(Line line) {
    const auto answers = std::make_shared<Answers>(line.is_batch);
    for (Message& message : line.messages) {
      if (message.problem) {
        answers->refuse(message, message.problem->first, message.problem->second);
      } else if (message.id.is_null()) {
        if (message.method == "notifications/cancelled") cancel(message.params["requestId"]);
      } else if (check_version(message, *answers)) {
        dispatch(std::move(message), answers);
      }
    }
  }

 private:
  struct UnderWay {
    Json progress_token;
    Clock::time_point start = Clock::now();
    std::atomic<bool> cancelled = false;
  };

  bool check_version(const Message& request, Answers& answers) const {
    const Json& meta = request.params.at("_meta");
    if (is_stateless(request) && meta.at(kVersionKey) != kStatelessVersion) {
      answers.refuse(request, ErrorCode::unsupported_version, "unsupported protocol version",
                     {{"supported", all_versions()}, {"requested", meta.at(kVersionKey)}});
      return false;
    }
    const bool may_come_first = request.method == "initialize" || request.method == "ping";
    if (is_stateless(request) ? meta.contains(kCapabilitiesKey) : initialized_ || may_come_first)
      return true;
    answers.refuse(
        request, ErrorCode::invalid_params,
        fmt::format("send initialize first, or {} and {} in _meta", kVersionKey, kCapabilitiesKey));
    return false;
  }

  void dispatch(Message request, const std::shared_ptr<Answers>& answers) {
    if (request.method == "tools/call") return start_call(std::move(request), answers);
    if (request.method == "ping") return answers->succeed(request, Json::object());
    Json result = {{"capabilities", {{"tools", Json::object()}}}, {"instructions", instructions_}};
    if (request.method == "initialize") {
      const auto* const asked = std::ranges::find_if(kHandshakeVersions, [&](const char* version) {
        return request.params["protocolVersion"] == version;
      });
      result["protocolVersion"] =
          asked == kHandshakeVersions.end() ? kHandshakeVersions[0] : *asked;
      result["serverInfo"] = server_info();
      initialized_ = true;
    } else if (request.method == "server/discover") {
      result["supportedVersions"] = all_versions();
    } else if (request.method == "tools/list") {
      result = Json::object();
      for (const Tool& tool : *tools_) result["tools"].push_back(tool_listing(tool));
    } else {
      return answers->refuse(request, ErrorCode::unknown_method,
                             fmt::format("there is no method '{}'", request.method.substr(0, 80)));
    }
    // The next server may have other options, so nothing may be cached.
    if (is_stateless(request)) result.update({{"ttlMs", 0}, {"cacheScope", "private"}});
    answers->succeed(request, std::move(result));
  }

  void start_call(Message message, const std::shared_ptr<Answers>& answers) {
    const auto request = std::make_shared<Message>(std::move(message));
    const Json& name = request->params["name"];
    const auto tool =
        std::ranges::find_if(*tools_, [&](const Tool& one) { return name == one.name; });
    if (tool == tools_->end()) {
      return answers->refuse(*request, ErrorCode::invalid_params,
                             "there is no tool " + name.dump().substr(0, 80));
    }
    const std::scoped_lock lock(mutex_);
    const auto added = under_way_.try_emplace(request->id.dump());
    if (!added.second)
      return answers->refuse(*request, ErrorCode::invalid_request,
                             "a call with that id still runs");
    const auto entry = added.first;
    entry->second.progress_token = request->params["_meta"]["progressToken"];
    const bool started = tasks_.start([this, request, answers, tool, entry] {
      const Result<Reply> reply =
          run_tool_call(*tool, std::move(request->params["arguments"]), entry->second.cancelled);
      const std::scoped_lock ending(mutex_);
      if (!entry->second.cancelled) answers->succeed(*request, tool_result(reply));
      under_way_.erase(entry);
    });
    if (started) return;
    under_way_.erase(entry);
    answers->succeed(*request, tool_result(fail(Fault::busy, "{} calls already run", kMostCalls)));
  }

  void cancel(const Json& id) {
    const std::scoped_lock lock(mutex_);
    const auto found = under_way_.find(id.dump());
    if (found != under_way_.end()) found->second.cancelled = true;
  }

  /// Some clients wait longer for a call that shows progress.
  void report_progress() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [id, call] : under_way_) {
      const auto seconds = time_since(call.start) / 1s;
      if (call.progress_token.is_null() || call.cancelled || seconds == 0) continue;
      best_effort(print(api::to_text(
          {{"jsonrpc", "2.0"},
           {"method", "notifications/progress"},
           {"params", {{"progressToken", call.progress_token}, {"progress", seconds}}}})));
    }
  }

  const Tools* tools_;
  std::string instructions_;
  bool initialized_ = false;
  std::mutex mutex_;
  std::map<std::string, UnderWay> under_way_;
  std::jthread reporter_ = repeat(2s, [this] { report_progress(); });
  Tasks tasks_{kMostCalls};
};

/// Splits the input into lines, and keeps no more than the limit of any.
class LineReader {
 public:
  void add(std::string_view bytes, Server& server) {
    while (!bytes.empty()) {
      const std::size_t end = bytes.find('\n');
      if (line_.size() <= kLongestLine) line_ += bytes.substr(0, end);
      if (end == std::string_view::npos) return;
      bytes.remove_prefix(end + 1);
      const std::string line = std::exchange(line_, {});
      if (line.size() > kLongestLine) {
        const std::string why = "the message is longer than " + format_size(kLongestLine);
        server.take({{Message{.problem = {{ErrorCode::invalid_request, why}}}}});
      } else if (!trim(line).empty()) {
        server.take(read_line(line));
      }
    }
  }

 private:
  std::string line_;
};

}  // namespace

Result<void> serve(const Tools& tools, const std::string& instructions) {
  Server server(tools, instructions);
  LineReader reader;
  for (std::string room(64 * kKiB, '\0');;) {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    TRY(wait_for_any({&input, 1}, Deadline::never(), "a request"));
    const ssize_t got = ::read(STDIN_FILENO, room.data(), room.size());
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (got < 0) return fail_errno("read a request");
    reader.add(got == 0 ? "\n" : std::string_view(room.data(), got), server);
    if (got == 0) return {};
  }
}

}  // namespace unclone::cli::mcp
