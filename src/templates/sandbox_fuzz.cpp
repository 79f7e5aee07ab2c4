// All that a sandbox's host takes from others: an agent's replies, a build's output, and the record
// and the parts of an imported snapshot.
#include "base/io/file.h"
#include "snapshots/coverage.h"
#include "snapshots/export.h"
#include "snapshots/parts.h"
#include "templates/secret_mask.h"
#include "vm/guest.h"
#include "wire/connections.h"
#include "wire/files.h"
#include "wire/processes.h"

namespace unclone::templates {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void require_printable(const std::string& text) {
  require(text == printable(text));
}

/// The agent's end of a line, with no thread between it and the host.
struct FarEnd {
  void say(std::string_view bytes) {
    if (receiver && !receiver(bytes)) receiver = nullptr;
  }

  vmm::Line::Receiver receiver;
  wire::FrameReader heard;
};

class DirectLine final : public vmm::Line {
 public:
  explicit DirectLine(FarEnd& far_end) : far_end_(&far_end) {}
  void listen(Receiver receiver) override { far_end_->receiver = std::move(receiver); }
  void send(std::string bytes) override { far_end_->heard.feed(bytes); }

 private:
  FarEnd* far_end_;
};

template <class Reply>
void check_outcome(const Result<Reply>& outcome) {
  if (outcome) {
    if constexpr (std::is_same_v<Reply, wire::Quiesced>)
      require_printable(snapshots::describe(snapshots::tidy_report(outcome->uncovered)));
    return;
  }
  // On these the host acts: it gives up, discards stored data, or turns to another node.
  for (const Fault own : {Fault::internal, Fault::interrupted, Fault::damaged, Fault::unavailable})
    require(outcome.error().fault != own);
  require_printable(outcome.error().message);
}

/// The agent answers the call with a frame of that kind or, with none, says `bytes` as they are.
template <class Request>
void check_call(std::optional<wire::Kind> kind, const std::string& bytes) {
  int completions = 0;
  FarEnd agent;
  vm::Channel channel(std::make_unique<DirectLine>(agent));
  const auto next_call = [&] {
    return agent.heard.next().value_or(std::nullopt).value_or(wire::Frame());
  };
  agent.say(wire::decode<wire::Hello>(next_call().payload).value().nonce);
  channel.post(Request(), [&](const Result<typename Request::Reply>& outcome) {
    ++completions;
    check_outcome(outcome);
  });
  agent.say(kind ? wire::to_bytes({*kind, next_call().call, bytes}) : bytes);
  require(!kind || completions == 1);
  channel.close({Fault::guest, "closed"});
  require(completions == 1);
}

template <class... Requests>
void check_replies(const std::string& payload) {
  (check_call<Requests>(wire::Kind::reply, payload), ...);
}

void check_mask(const std::string& output) {
  const std::string value = "a secret value";
  BuildSecrets secrets;
  secrets.emplace("name", Secret(value));
  const SecretMask mask(secrets);
  MaskedLines lines(
      mask, [&](const std::string& line) { require(line.find(value) == std::string::npos); });
  const std::size_t cut = output.size() % value.size();
  lines.feed(output + value.substr(0, cut));
  lines.feed(value.substr(cut) + output);
  lines.flush();
}

void check_manifest(const std::string& encoded) {
  Result<catalog::Manifest> sent = wire::decode<catalog::Manifest>(encoded);
  if (!sent) return;
  // Or hardly any would get past the first check.
  if (sent->blueprint.size.memory < kGiB) sent->blueprint.size = {1, kGiB};
  const Result<catalog::SnapshotRecord> record = snapshots::record_for_import(
      {.tenant = "theirs", .template_name = "base", .manifest = *sent}, "ours");
  if (!record) return require_printable(record.error().message);
  const catalog::Manifest& kept = record->manifest;
  require(record->tenant == "ours" && kept.id != sent->id && kept.memory != sent->memory);
  require(kept.blueprint.layers.size() <= snapshots::kMostLayers);
  for (const std::string& digest : kept.blueprint.disks()) require(is_hex(digest, 64));
  for (const std::string& text : {kept.blueprint.compatibility, kept.blueprint.kernel, kept.vmm,
                                  kept.processor, snapshots::describe(kept.uncovered)}) {
    require_printable(text);
  }
}

void check_record(const std::string& encoded) {
  best_effort(wire::decode<catalog::SnapshotRecord>(encoded).and_then(
      [](const catalog::SnapshotRecord& sent) {
        return snapshots::record_for_import(sent, "ours");
      }));
}

struct SentParts {
  std::uint32_t memory = 0;
  std::vector<Extent> layout;
  std::string patch;
  std::string secrets = wire::encode(std::vector<snapshots::IssuedValue>());
};

Result<snapshots::Snapshot> read_parts(const SentParts& sent, const Path& work) {
  snapshots::PartsReader reader(work);
  const auto add = [&](const char* name, std::string_view bytes) {
    return reader.begin_part(name, bytes.size()).and_then([&] { return reader.add(0, bytes); });
  };
  TRY(add("layout", wire::encode(sent.layout)));
  TRY(reader.begin_part("patch", sent.memory));
  if (!sent.patch.empty()) TRY(reader.add(0, sent.patch));
  TRY(add("devices", "state"));
  TRY(add("secrets", sent.secrets));
  TRY(reader.begin_part("disk", 0));
  return std::move(reader).finish();
}

void check_parts(const std::string& encoded) {
  const Result<SentParts> sent = wire::decode<SentParts>(encoded);
  if (!sent) return;
  const Path work = std::filesystem::temp_directory_path() / to_hex(random_bytes(12));
  const Result<snapshots::Snapshot> snapshot = read_parts(*sent, work);
  best_effort(remove_tree(work));
  if (!snapshot) return;
  std::string patch;
  require(snapshot
              ->for_each_own_page([&](std::uint64_t /*offset*/, std::string_view bytes) {
                patch += bytes;
                return Result<void>();
              })
              .has_value());
  require(patch == sent->patch);
  for (std::uint64_t end = 0; const Extent& run : snapshot->patch.held()) {
    require(end <= run.offset && run.offset < run.end() && run.end() <= sent->memory);
    end = run.end();
  }
}

void take_in(const std::string& input) {
  using namespace wire;  // NOLINT(*-using-namespace)
  // With its length in front, any input is the fields of a struct.
  const std::string fields = encode(input.substr(0, kMaxPayload / 2));
  check_call<Claim>(std::nullopt, input);
  check_call<Claim>(Kind::failure, fields);
  check_replies<Hello, Quiesce, Renewal, Claim, StartProcess, ReadOutput, ListProcesses, ReadFile,
                StatFile, ListFolder, StartWatch, ReadWatch, FindHolders, Receive>(fields);
  require_printable(vm::console_excerpt(input));
  check_mask(input);
  check_record(fields);
  check_manifest(fields);
  check_parts(fields);
}

}  // namespace
}  // namespace unclone::templates

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  unclone::templates::take_in({data, size});
  return 0;
}
