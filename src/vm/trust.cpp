#include "vm/trust.h"

#include <algorithm>
#include <set>

#include "base/io/file.h"
#include "vm/command.h"
#include "vm/files.h"
#include "wire/files.h"
#include "wire/image.h"

namespace unclone::vm {
namespace {

constexpr std::size_t kLargestBundle = 16 * kMiB;
constexpr const char* kBundle = "/etc/ssl/certs/ca-certificates.crt";
/// Debian's and Alpine's, Red Hat's, SUSE's, and where LibreSSL and conda look.
constexpr std::array kBundles = {kBundle, "/etc/pki/tls/certs/ca-bundle.crt",
                                 "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
                                 "/opt/conda/ssl/cacert.pem"};
/// The bundles are made anew from these folders whenever a package asks for it.
constexpr const char* kAnchor = "/usr/local/share/ca-certificates/unclone.crt";
constexpr std::array kOtherAnchorFolders = {"/etc/pki/ca-trust/source/anchors",
                                            "/etc/pki/trust/anchors"};
/// As in guest/runtimes/container/spec.h.
constexpr const char* kForContainers = "/run/unclone/trusted.crt";

constexpr std::array<std::pair<std::string_view, const char*>, 6> kVariables = {
    {{"SSL_CERT_FILE", kBundle},
     {"REQUESTS_CA_BUNDLE", kBundle},
     {"AWS_CA_BUNDLE", kBundle},
     {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", kBundle},
     {"NODE_EXTRA_CA_CERTS", kAnchor},
     {"DENO_CERT", kAnchor}}};

std::optional<std::string> templates_value(const catalog::Blueprint& blueprint,
                                           std::string_view name) {
  if (!blueprint.start_up) return std::nullopt;
  for (const std::string& entry : blueprint.start_up->environment) {
    if (entry.starts_with(fmt::format("{}=", name))) return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

/// An image may have anything at these paths. Only a guest that does not answer is a failure.
template <class T>
Result<void> unless_silent(const Result<T>& outcome) {
  if (outcome ||
      (outcome.error().fault != Fault::timeout && outcome.error().fault != Fault::interrupted))
    return {};
  return Failure(outcome.error());
}

class Installer {
 public:
  Installer(const Guest& guest, const intercept::Authority& authority)
      : guest_(&guest), authority_(&authority) {}

  Result<void> fill_bundles() const {
    if (!exists(kBundle)) TRY(unless_silent(put_bytes(*guest_, kBundle, roots_for_image(), 0644)));
    std::set<std::string> bundles(kBundles.begin(), kBundles.end());
    for (const auto& [name, ours] : kVariables) {
      if (const auto own = templates_value(guest_->blueprint, name)) bundles.insert(*own);
    }
    for (const std::string& bundle : bundles) TRY(unless_silent(append_to(bundle)));
    return {};
  }

  Result<void> place_anchors() const {
    TRY(unless_silent(put_bytes(*guest_, kAnchor, authority_->pem(), 0644)));
    for (const Path folder : kOtherAnchorFolders) {
      if (exists(folder))
        TRY(unless_silent(put_bytes(*guest_, folder / "unclone.crt", authority_->pem(), 0644)));
    }
    for (const std::string& name : {std::string("unclone.pem"), authority_->hashed_name()})
      TRY(unless_silent(
          guest_->call(wire::MakeLink{{"/etc/ssl/certs/" + name, wire::kRoot}, kAnchor})));
    return {};
  }

  Result<void> fill_key_stores() const {
    // Debian's runtimes all have a link to one store.
    std::set<std::string> filled;
    for (const Path& home : java_homes()) {
      for (const char* place : {"lib/security/cacerts", "jre/lib/security/cacerts"}) {
        const auto store =
            guest_->call(wire::StatFile{{home / place, wire::kRoot}, wire::WantedDetails()});
        if (!store || !exists(home / "bin/keytool")) continue;
        const std::string file =
            store->details.link_end.empty() ? store->details.path : store->details.link_end;
        if (!filled.insert(file).second) continue;
        const wire::StartProcess command{
            .arguments = {home / "bin/keytool", "-J-XX:TieredStopAtLevel=1", "-importcert",
                          "-noprompt", "-keystore", file, "-storepass", "changeit", "-alias",
                          authority_->name(), "-file", kAnchor},
            .user = wire::kRoot,
            .beside_workload = true};
        Transcript ignored;
        TRY(unless_silent(run_command(*guest_, command, 5min, ignored.sink())));
      }
    }
    return {};
  }

 private:
  bool exists(const Path& path) const {
    return guest_->call(wire::StatFile{{path, wire::kRoot}}).has_value();
  }

  /// With the variables, a bundle of one authority would hide the roots that programs bring along.
  std::string roots_for_image() const {
    for (const char* bundle : kBundles) {
      if (auto found = get_bytes(*guest_, bundle, kLargestBundle)) return *std::move(found);
    }
    for (const char* bundle : kBundles) {
      if (auto found = read_file(bundle, kLargestBundle)) return *std::move(found);
    }
    return {};
  }

  /// Several of the paths may lead to one file.
  Result<void> append_to(const std::string& bundle) const {
    const std::string old = TRY(get_bytes(*guest_, bundle, kLargestBundle));
    if (old.find(authority_->name()) != std::string::npos) return {};
    return without_value(guest_->call(
        wire::WriteFile{{bundle, wire::kRoot},
                        old.size(),
                        fmt::format("\n# {}\n{}", authority_->name(), authority_->pem())}));
  }

  std::vector<Path> java_homes() const {
    constexpr std::uint32_t kMostInAFolder = 32;
    std::vector<Path> homes;
    if (const auto home = templates_value(guest_->blueprint, "JAVA_HOME"))
      homes.emplace_back(*home);
    for (const Path folder : {"/usr/lib/jvm", "/usr/java", "/opt/java", "/opt"}) {
      const auto page = guest_->call(
          wire::ListFolder{.location = {folder, wire::kRoot}, .limit = kMostInAFolder});
      if (!page || page->entries.size() > kMostInAFolder) continue;
      for (const wire::FileInfo& entry : page->entries) homes.push_back(folder / entry.name);
    }
    return homes;
  }

  const Guest* guest_;
  const intercept::Authority* authority_;
};

}  // namespace

Result<std::shared_ptr<const intercept::Authority>> authority_of(const store::Store& store) {
  return intercept::Authority::from_seed(store.derive_key("certificate authority"));
}

Result<void> install_authority(Guest& guest, const intercept::Authority& authority) {
  if (guest.blueprint.authority == authority.name()) return {};
  const Installer installer(guest, authority);
  TRY(installer.fill_bundles());
  TRY(installer.place_anchors());
  TRY(installer.fill_key_stores());
  guest.blueprint.authority = authority.name();
  return {};
}

std::vector<std::string> trust_variables(const catalog::Blueprint& blueprint) {
  std::vector<std::string> entries;
  for (const auto& [name, file] : kVariables) {
    if (!templates_value(blueprint, name)) entries.push_back(fmt::format("{}={}", name, file));
  }
  return entries;
}

Result<void> pass_trust_to_containers(const Guest& guest, bool passes) {
  const wire::Location link{kForContainers, wire::kRoot};
  return unless_silent(passes ? guest.call(wire::MakeLink{link, kBundle})
                              : guest.call(wire::RemoveFile{link}));
}

}  // namespace unclone::vm
