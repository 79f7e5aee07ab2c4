#include "support/sample_state.h"

#include "base/digest.h"
#include "catalog/snapshots.h"
#include "catalog/templates.h"
#include "service/state/vault.h"
#include "support/testing.h"

namespace unclone::sample {
namespace {

constexpr vmm::Size kSize{.cpus = 3, .memory = 4 * kMiB};
constexpr std::int64_t kThen = 1'798'000'000'000;
constexpr const char* kSandbox = "sb_00000000000000a1";
constexpr const char* kBake = "sn_00000000000000b1";
constexpr const char* kCheckpoint = "sn_00000000000000b2";
constexpr const char* kPark = "sn_00000000000000b3";
constexpr const char* kMemory = "mi_00000000000000c1";

/// Whole pages of numbered lines.
std::string pages_of(std::string_view word, std::size_t count) {
  std::string text;
  while (text.size() < count * 4096) text += fmt::format("{} {}\n", word, text.size());
  return text.substr(0, count * 4096);
}

Fd file_with(std::uint64_t size, std::uint64_t offset, std::string_view bytes) {
  Fd file = must(make_memory_file("sample", size));
  must(file.write_at(offset, bytes));
  return file;
}

/// The higher delta, if there is one, turns a block of the lower into zeros and adds another.
delta::Stack disk_of(std::span<const catalog::ListedDelta> list) {
  delta::Delta lower{.id = list[0].id,
                     .size = 8 * kMiB,
                     .file = file_with(8 * kMiB, 2 * kMiB, pages_of("disk", 2))};
  delta::Stack disk{{must(std::move(lower).finish({{0, 8 * kMiB}}))}};
  if (list.size() == 1) return disk;
  delta::Delta higher{.id = list[1].id,
                      .size = 8 * kMiB,
                      .file = file_with(8 * kMiB, 5 * kMiB, pages_of("change", 1))};
  disk.deltas.push_back(must(std::move(higher).finish({{2 * kMiB, 4096}, {5 * kMiB, 4096}})));
  return disk;
}

net::Egress egress() {
  return {.open = false, .allow = {"example.com"}, .deny = {"203.0.113.0/24"}};
}

image::Start start() {
  return {.command = "serve --port 80",
          .user = "www",
          .directory = "/srv/www",
          .restart = true,
          .arguments = {"serve", "--port", "80"}};
}

wire::Uncovered uncovered() {
  return {.pid = 81, .program = "worker", .exposure = wire::Exposure::runtime, .detail = "Go"};
}

image::Recipe recipe() {
  return {.name = "api",
          .from = "registry.example/api:1",
          .size = kSize,
          .disk = kGiB,
          .environment = {"MODE=sample"},
          .packages = {"curl"},
          .copies = {{.from = "/srv/on-host", .to = "/srv/in-guest"}},
          .starts = {start()},
          .ready = "is-ready",
          .ready_timeout_ms = 7000,
          .is_public = true,
          .pool = 2,
          .refuse_uncovered = true,
          .layouts = {.bakes = 4,
                      .rotate_after_ms = 60'000,
                      .rotate_after_clones = 500,
                      .per_tenant = true},
          .allowed_secrets = {"private_key"},
          .egress = egress(),
          .user = "app",
          .directory = "/srv/app",
          .init = {"/sbin/init"},
          .ready_arguments = {"is-ready", "--now"},
          .steps = {{.command = "make all",
                     .arguments = {"make", "all"},
                     .user = "builder",
                     .directory = "/srv/build",
                     .secrets = {"registry"}}},
          .without_init = true};
}

catalog::Manifest manifest(const SnapshotId& id, std::size_t version) {
  catalog::Manifest sample{.id = id,
                           .blueprint = {.size = kSize,
                                         .layers = {layer_digest()},
                                         .compatibility = "a VMM and its devices",
                                         .on_clone = {.restarts = {start()},
                                                      .ready = "is-ready",
                                                      .ready_timeout_ms = 7000,
                                                      .refuse_uncovered = true,
                                                      .ready_arguments = {"is-ready"},
                                                      .systemd = false},
                                         .kernel = "6.12.0",
                                         .egress = egress()},
                           .memory = {kMemory},
                           .generation = 9,
                           .uncovered = {uncovered()},
                           .secrets = {{.name = "token", .place = "in the memory of worker"}},
                           .vmm = "a VMM",
                           .processor = "a processor"};
  if (version < 6) return sample;
  sample.blueprint.start_up = recipe();
  sample.secrets.push_back({.name = "API_KEY", .place = "in its environment", .is_variable = true});
  sample.cold = id.text == kPark;
  sample.flushed = id.text == kCheckpoint;
  sample.disk_used = 8192;
  sample.own_memory = 12'288;
  sample.image_bytes = 81'920;
  // The park has all in its own object. The checkpoint shares its lowest delta with the bake.
  if (id.text != kPark) sample.disk_deltas = {{{"dl_00000000000000d1"}, 8192}};
  if (id.text != kCheckpoint) return sample;
  sample.disk_deltas.push_back({{"dl_00000000000000d2"}, 4096});
  sample.memory_deltas = {{{"dl_00000000000000d3"}, 12'288}};
  return sample;
}

}  // namespace

std::string layer() {
  return pages_of("layer", 1);
}

std::string layer_digest() {
  return must(digest_sparse_file(file_with(layer().size(), 0, layer())));
}

catalog::Template built_template(std::size_t version) {
  return {.tenant = "acme",
          .build = "a build",
          .created = kThen,
          .content = {.recipe = recipe(),
                      .layers = {layer_digest()},
                      .uploaded = true,
                      .sealed_keys = version < 6 ? "" : "sealed keys",
                      .maker = catalog::Maker::user},
          .pool = 2};
}

std::vector<catalog::SnapshotRecord> snapshot_records(std::size_t version) {
  return {{.tenant = "acme",
           .occasion = catalog::Occasion::bake,
           .template_name = "api",
           .build = "a build",
           .bake = "a bake",
           .created = kThen + 1,
           .restores = 5,
           .manifest = manifest({kBake}, version)},
          {.tenant = "acme",
           .occasion = catalog::Occasion::checkpoint,
           .template_name = "api",
           .parent = {kBake},
           .source = {kSandbox},
           .created = kThen + 3,
           .policy = {.max_live = 2, .max_restores = 8},
           .restores = 6,
           .manifest = manifest({kCheckpoint}, version),
           .expires = 2 * kThen},
          {.tenant = "acme",
           .occasion = catalog::Occasion::park,
           .template_name = "api",
           .parent = {kCheckpoint},
           .source = {kSandbox},
           .created = kThen + 4,
           .policy = {.max_live = 1, .max_restores = 1, .copyable = false},
           .manifest = manifest({kPark}, version)}};
}

snapshots::Snapshot snapshot(const catalog::SnapshotRecord& record, std::size_t version) {
  // More than one chunk, between holes.
  vmm::VerifiedImage image = must(vmm::VerifiedImage::assemble(
      kSize.memory, [](const PieceSink& sink) { return sink(kMiB, pages_of("memory", 20)); }));
  const std::string pages = pages_of(record.id().text, 3);
  delta::Delta patch = must(delta::Delta::in_memory(kSize.memory));
  if (!record.manifest.memory_deltas.empty()) patch.id = record.manifest.memory_deltas[0].id;
  must(patch.file.write_at(kMiB + 4096, pages.substr(0, 4096)));
  must(patch.file.write_at(3 * kMiB, pages.substr(4096)));
  snapshots::Snapshot sample{
      .manifest = record.manifest,
      .memory = std::make_shared<snapshots::MemoryImage>(
          snapshots::MemoryImage{{kMemory}, std::move(image), {{kMiB + 8192, 8192}}}),
      .patch = {{must(std::move(patch).finish({{kMiB + 4096, 4096}, {3 * kMiB, 8192}}))}},
      .devices = "the devices of " + record.id().text,
      .disk = must(delta::stack_of_file(file_with(8 * kMiB, 2 * kMiB, pages_of("disk", 2)))),
      .held_secrets = {{.name = "token", .value = Secret("the one before")}}};
  if (version < 6) return sample;
  if (!record.manifest.disk_deltas.empty()) sample.disk = disk_of(record.manifest.disk_deltas);
  sample.held_secrets.push_back({"API_KEY", Secret("a key"), snapshots::GivenAs::variable});
  sample.environment = {Secret("API_KEY=a key")};
  return sample;
}

catalog::SandboxRecord parked_sandbox(std::size_t version) {
  catalog::SandboxRecord sample{
      .id = {kSandbox},
      .tenant = "acme",
      .state = catalog::State::parked,
      .template_name = "api",
      .snapshot = {kCheckpoint},
      .parked_in = {kPark},
      .created = kThen + 2,
      .expires = 3 * kThen,
      .idempotency_key = "only once",
      .details = {.labels = {{.name = "team", .value = "search"}},
                  .identity = catalog::IdentityMode::replay,
                  .on_expiry = catalog::OnExpiry::park,
                  .size = kSize,
                  .renewal = {.time = kThen + 5,
                              .took_ms = 12,
                              .generation = 9,
                              .steps = {"clock"},
                              .failure = "a step failed",
                              .uncovered = {uncovered()}},
                  .reason = "its owner asked",
                  .forked_from = {"sb_00000000000000a0"},
                  .request_digest = "a digest",
                  .folder = "a folder",
                  .memory = {kMemory},
                  .secrets = {.names = {"token"}, .carried = {"inherited"}},
                  .egress = egress(),
                  .ports = {{.port = 80, .is_public = true, .wakes = false}},
                  .other_ports = {.wakes = true},
                  .resume_ttl_ms = 300'000,
                  .disk = kGiB,
                  .node = "a node"}};
  if (version < 6) return sample;
  sample.details.blueprint = manifest({kPark}, version).blueprint;
  sample.details.on_expiry = catalog::OnExpiry::park_cold;
  sample.details.cold = true;
  sample.details.grants = {{credential().id, 500, true}};
  sample.details.hold({102'400, {{kMemory, 81'920}}});
  return sample;
}

service::Vault vault(std::size_t version) {
  service::Vault sample{
      .current = {{.name = "token", .value = Secret("the one"), .owner = "www", .mode = 0440}},
      .issued = {{.name = "token", .value = Secret("the one before")}}};
  if (version < 6) return sample;
  sample.variables = {Secret("API_KEY=a key")};
  sample.keys = {{"API_KEY", Secret("a key"), snapshots::GivenAs::variable}};
  sample.past_keys = {{"OLD_KEY", Secret("a past key"), snapshots::GivenAs::past_variable}};
  sample.own_values = {{credential().id, Secret("its own value")}};
  sample.own_rules = {{{"api.test", {{"X-Key", Secret("a header")}}}},
                      net::UpstreamProxy{true, "proxy.test", 1080, "a user", Secret("a password")}};
  sample.identity = {.machine_id = "a machine ID",
                     .boot_id = "a boot ID",
                     .hostname = "a host name",
                     .host_keys = {{"ed25519", Secret("a private key"), "a public key"}},
                     .pid_choice = 77,
                     .addresses = {"a MAC", "an IPv4 address", "an IPv6 address"},
                     .owns_disk = true};
  return sample;
}

catalog::CredentialRecord credential() {
  return {
      {"cr_00000000000000c1"},
      "acme",
      "models",
      kThen + 6,
      {.binding = {{"api.test:8443"}, {"POST"}, {"/v1"}, {"x-key"}, "X-Key", "Key ", "KEY", true},
       .version = 2,
       .updated = kThen + 7,
       .labels = {{"team", "search"}}}};
}

}  // namespace unclone::sample
