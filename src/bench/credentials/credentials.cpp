#include "base/io/file.h"
#include "base/names.h"
#include "bench/credentials/tls_server.h"
#include "bench/parts.h"
#include "bench/rig.h"
#include "net/name_space.h"
#include "net/routing.h"
#include "vm/command.h"

namespace unclone::embedded {
std::string_view requests_speed();
}

namespace unclone::bench {
namespace {

constexpr const char* kServersAddress = "203.0.113.10";
constexpr const char* kCredential = "bench";

Result<void> measure_creates(Rig& rig, const Plan& plan) {
  for (std::size_t round = 0; round < plan.rounds; ++round) {
    for (const bool has_one : {false, true}) {
      service::CreateRequest request{.tenant = catalog::kOwner,
                                     .template_name = rig.built().name()};
      if (has_one) request.options.grants.requests.push_back({kCredential});
      rig.settle();
      plan.report.record(has_one ? "create_with_credential" : "create_without_credential",
                         TRY(timed([&] { return rig.service().create(request); })));
      TRY(rig.remove_all());
    }
  }
  return {};
}

Result<void> measure_requests(Rig& rig, const Plan& plan, const TlsServer& direct,
                              const TlsServer& intercepted) {
  service::CreateRequest request{.tenant = catalog::kOwner, .template_name = rig.built().name()};
  request.options.grants.requests.push_back({kCredential});
  const vm::Guest& guest = rig.guest(TRY(rig.service().create(request)).id);
  const wire::StartProcess command{
      .arguments = {"python3", "-c", std::string(embedded::requests_speed()), direct.place(),
                    intercepted.place(), placeholder_of(kCredential),
                    std::to_string((plan.rounds + 2) / 3)}};
  vm::Transcript transcript;
  std::string output;
  const auto keep = [&](const wire::Output& piece) {
    output += piece.out;
    return transcript.sink()(piece);
  };
  TRY(vm::require_success(TRY(vm::run_command(guest, command, 1h, keep)), transcript));
  if (!direct.has_seen_placeholder() || intercepted.has_seen_placeholder())
    return fail(Fault::internal, "the placeholder was not replaced for just one of the servers");
  for (const std::string_view line : split(output, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() != 3) return fail(Fault::guest, "the probe's output is malformed");
    plan.report.record(fmt::format("{}_{}", words[0], words[1] == "0" ? "direct" : "intercepted"),
                       words[0] == "request" ? "ms" : "MiB/s",
                       std::strtod(std::string(words[2]).c_str(), nullptr));
  }
  plan.report.compare("request_vs_direct", "request_intercepted", "request_direct", 1.2);
  plan.report.compare("download_vs_direct", "download_intercepted", "download_direct", 0.8, true);
  plan.report.compare("upload_vs_direct", "upload_intercepted", "upload_direct", 0.8, true);
  return rig.remove_all();
}

}  // namespace

Result<void> measure_credentials(const Plan& plan) {
  if (const std::optional<std::string> why = net::Links::why_relayed()) {
    plan.vms.progress(
        Tell::warning,
        "the part 'credentials' needs a network of its own, and is skipped as " + *why);
    return {};
  }
  plan.vms.progress(Tell::step, "requests with a credential");
  const Fd network = TRY(net::make_name_space());
  const net::Routing routing = TRY(net::Routing::in(network));
  TRY(routing.bring_up(TRY(routing.index_of("lo"))));
  TRY(routing.add_address(TRY(routing.index_of("lo")), *net::Range::parse(kServersAddress), 32));
  const net::Visit visit = TRY(net::Visit::to(network));

  const auto authority = TRY(intercept::Authority::from_seed(Secret::random(32)));
  const WorkFolder work = TRY(plan.repository.settings.make_work_folder());
  TRY(write_file(work / "authority.crt", authority->pem()));
  const std::unique_ptr<TlsServer> direct = TRY(TlsServer::start(*authority, kServersAddress));
  const std::unique_ptr<TlsServer> intercepted = TRY(TlsServer::start(*authority, kServersAddress));
  const std::unique_ptr<Rig> rig = TRY(Rig::open(
      plan, {},
      net::Settings{.reachable = {kServersAddress}, .authorities = work / "authority.crt"}));
  TRY(rig->service().credentials.set(catalog::kOwner, kCredential,
                                     {Secret("sk-" + to_hex(random_bytes(24))),
                                      intercept::Binding{.hosts = {intercepted->place()}}}));
  TRY(measure_requests(*rig, plan, *direct, *intercepted));
  return measure_creates(*rig, plan);
}

}  // namespace unclone::bench
