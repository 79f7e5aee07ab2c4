// The tools run and read_output.
#include "cli/mcp/excerpt.h"
#include "cli/mcp/tools/tools.h"

namespace unclone::cli::mcp {
namespace {

/// One stream keeps the order of the output. Models write for bash.
constexpr const char* kInShell =
    R"(exec 2>&1; command -v bash >/dev/null && exec bash -c "$0"; exec /bin/sh -c "$0")";

Json job_facts(std::size_t number, const Job::State& state) {
  Json facts = {{"job", number}};
  if (!state.has_ended()) facts.update({{"running", true}, {"pid", state.process.at("pid")}});
  if (state.failure) facts["lost"] = state.failure->message;
  if (!state.exit.is_null()) {
    facts["exit_status"] = state.exit.at("status");
    for (const char* cause : {"timed_out", "out_of_memory"}) {
      if (state.exit.value(cause, false)) facts[cause] = true;
    }
  }
  facts["output_bytes"] = state.dropped + state.output.size();
  return facts;
}

/// The rest of a character may be yet to come.
std::string_view settled_output(const Job::State& state) {
  return state.has_ended() ? state.output : whole_characters(state.output);
}

/// Of a long output the start and the end, where the cause of a failure mostly is.
Result<Reply> first_report(std::size_t number, const Job::State& state) {
  if (state.process.is_null()) return Failure(*state.failure);
  const std::string_view output = settled_output(state);
  Reply reply{job_facts(number, state)};
  if (!state.has_ended()) reply.facts["next_offset"] = state.dropped + output.size();
  if (output.size() <= kExcerptSize) {
    reply.text = output;
    return reply;
  }
  const std::string_view start = state.dropped > 0 ? "" : start_of(output, kExcerptSize / 4);
  const std::string_view end = end_of(output, kExcerptSize / 2);
  const std::size_t from = state.dropped + start.size();
  const std::size_t to = state.dropped + output.size() - end.size();
  reply.facts["cut"] = {{"from_offset", from}, {"to_offset", to}};
  reply.text =
      fmt::format("{}\n[cut here; read_output has the rest, from offset {}]\n{}", start, from, end);
  return reply;
}

Result<Reply> report_from(std::size_t number, const Job::State& state, std::size_t offset) {
  if (offset > state.dropped + state.output.size()) {
    return fail(Fault::invalid, "offset is past the output, which has {} bytes",
                state.dropped + state.output.size());
  }
  Reply reply{job_facts(number, state)};
  if (offset < state.dropped) reply.facts["kept_from_offset"] = offset = state.dropped;
  const std::string_view output = settled_output(state);
  const std::string_view rest = output.substr(std::min(offset - state.dropped, output.size()));
  reply.text = start_of(rest, kExcerptSize);
  if (!state.has_ended() || reply.text.size() < rest.size())
    reply.facts["next_offset"] = offset + reply.text.size();
  return reply;
}

Deadline patience_of(const Call& call) {
  return std::chrono::seconds(call.number("wait_seconds"));
}

Result<Reply> run_command_tool(Sandboxes& sandboxes, Jobs& jobs, Call& call) {
  const std::string id = TRY(sandboxes.use_running(call));
  Json command = {{"command", {"/bin/sh", "-c", kInShell, call.text("command")}},
                  {"cwd", call.text("cwd")},
                  {"user", call.text("user")}};
  if (call.number("timeout_seconds") > 0)
    command["timeout_seconds"] = call.number("timeout_seconds");
  const Jobs::Entry entry = TRY(jobs.start(call.client, id, std::move(command)));
  if (const Result<void> waited = entry.job->wait(call, patience_of(call)); !waited) {
    entry.job->kill(call.client);
    return Failure(waited.error());
  }
  return entry.job->look(
      [&](const Job::State& state) { return first_report(entry.number, state); });
}

Result<Reply> read_output_tool(Sandboxes& sandboxes, Jobs& jobs, Call& call) {
  const std::string id = TRY(sandboxes.use(call)).at("id");
  const Jobs::Entry entry = TRY(jobs.find(id, call.number("job")));
  TRY(entry.job->wait(call, patience_of(call)));
  return entry.job->look([&](const Job::State& state) {
    return report_from(entry.number, state, call.number("offset"));
  });
}

}  // namespace

void add_command_tools(Tools& tools, Sandboxes& sandboxes, Jobs& jobs) {
  constexpr int kLongestWait = 3600;
  tools.push_back(
      {"run",
       "Run a shell command in a sandbox. Returns its exit status, and its output and errors as "
       "one text. Each call has a new shell, bash if there is one, with no input or terminal. A "
       "command that outlasts wait_seconds goes on as a job: follow it with read_output, or end "
       "it with 'kill -- -PID'. Start servers that way. The middle of a long output is cut, and "
       "read_output has it.",
       Effect::anything,
       {sandbox_parameter(),
        {"command", "The command or script."},
        {"cwd", "The folder to run in, instead of the user's home.", ""},
        {"user", "The account to run as, instead of the template's, which is root in 'base'.", ""},
        {"wait_seconds", "How long to wait for its end.", 30, 0, kLongestWait},
        {"timeout_seconds", "Kill it after this long. 0 is never.", 0, 0, 315'360'000}},
       [&](Call& call) { return run_command_tool(sandboxes, jobs, call); }});
  tools.push_back(
      {"read_output",
       "Read on in the output of a job that run has started, and see whether it has ended. There "
       "is more to read as long as the reply has a next_offset.",
       Effect::reads,
       {sandbox_parameter(),
        {"job", "The number that run returned.", kRequiredNumber, 1},
        {"offset", "The byte to begin at, such as the last next_offset.", 0},
        {"wait_seconds", "First wait this long for the job's end.", 0, 0, kLongestWait}},
       [&](Call& call) { return read_output_tool(sandboxes, jobs, call); }});
}

}  // namespace unclone::cli::mcp
