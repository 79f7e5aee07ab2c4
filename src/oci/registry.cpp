#include "oci/registry.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/io/file.h"
#include "base/io/sparse.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "jail/tool.h"
#include "oci/bounds.h"
#include "oci/bundle.h"
#include "oci/host_settings.h"

namespace unclone::oci {
namespace {

/// For a manifest, and for the next byte of a download.
constexpr auto kRegistryPatience = 2min;
constexpr auto kLongestDownload = 2h;
/// Each has a folder for each registry.
constexpr std::array kCertificateFolders = {"/etc/docker/certs.d", "/etc/containers/certs.d"};

Secret encoded(const Secret& credentials) {
  std::string text = to_base64(credentials.reveal());
  return Secret::take(text);
}

Result<Fd> make_auth_file(std::string_view host, const Secret& credentials) {
  if (credentials.reveal().find(':') == std::string_view::npos) {
    return fail(Fault::invalid, "a registry's credentials must be USER:PASSWORD");
  }
  Fd file = TRY(make_memory_file("registry-login", 0));
  TRY(file.write_all(fmt::format(R"({{"auths":{{"{}":{{"auth":")", host)));
  TRY(file.write_all(encoded(credentials).reveal()));
  TRY(file.write_all(R"("}}})"));
  return file;
}

Result<Fd> make_auth_file(const HostSettings& settings) {
  Fd file = TRY(make_memory_file("registry-login", 0));
  TRY(file.write_all(TRY(settings.logins()).reveal()));
  return file;
}

/// skopeo asks the helpers that the host's settings name even when it is given a file of logins. A
/// setting in its home overrides those.
Result<void> turn_helpers_off(const Path& settings) {
  TRY(make_folders(settings / "registries.conf.d"));
  return write_file(settings / "registries.conf.d/zz-logins.conf",
                    "credential-helpers = [\"containers-auth.json\"]\n");
}

/// All of this user's but for logins, and the certificates for other registries.
Result<void> copy_users_settings(const HostSettings& host, const Path& settings) {
  std::vector<Path> names = {"policy.json", "registries.conf", "registries.conf.d", "registries.d"};
  for (const std::string& one : host.hosts) names.push_back(Path("certs.d") / one);
  for (const Path& name : names) {
    const Path own = users_container_settings() / name;
    if (!path_exists(own)) continue;
    TRY(make_folders((settings / name).parent_path()));
    std::error_code error;
    std::filesystem::copy(own, settings / name, error);
    if (error) return system_failure(error.value(), fmt::format("copy {}", own));
  }
  return {};
}

/// The host's settings, and the keys by which a policy checks signatures.
std::vector<Path> files_for_skopeo(const Path& settings) {
  std::vector<Path> files;
  for (const char* name : {"policy.json", "registries.conf", "registries.conf.d", "registries.d"})
    files.push_back(Path("/etc/containers") / name);
  for (const Path& policy : {Path(files.front()), settings / "policy.json"}) {
    std::ranges::copy(jail::files_named_in(read_file(policy).value_or("")),
                      std::back_inserter(files));
  }
  return files;
}

/// Fills `folder` with the authorities that the host trusts for a registry, without the client
/// certificates that lie beside them.
Result<void> copy_authorities(const std::string& host, const Path& folder) {
  TRY(make_folders(folder));
  for (const Path all : kCertificateFolders) {
    for (const std::string& name : list_folder(all / host).value_or(std::vector<std::string>())) {
      if (name.ends_with(".crt")) TRY(write_file(folder / name, TRY(read_file(all / host / name))));
    }
  }
  return {};
}

Result<std::uint64_t> bytes_in(const Path& folder) {
  std::uint64_t total = 0;
  for (const std::string& name : TRY(list_folder(folder))) {
    std::error_code renamed;
    const std::uint64_t size = std::filesystem::file_size(folder / name, renamed);
    if (!renamed) total += size;
  }
  return total;
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    return text.find(phrase) != std::string_view::npos;
  });
}

/// A registry can put what it was sent into its error. skopeo escapes some characters on the way,
/// so only letters and digits are compared.
bool repeats(std::string_view text, const Secret& credentials) {
  const auto bare = [](std::string_view bytes) {
    std::string kept(bytes);
    std::erase_if(kept, [](unsigned char c) { return std::isalnum(c) == 0; });
    return Secret::take(kept);
  };
  const std::string_view login = credentials.reveal();
  return mentions(bare(text).reveal(), {bare(login.substr(login.find(':') + 1)).reveal(),
                                        bare(encoded(credentials).reveal()).reveal()});
}

}  // namespace

std::string Registry::address(const std::optional<Sha256>& digest) const {
  return fmt::format("docker://{}/{}{}", name_.host, name_.repository,
                     digest ? "@" + digest->text() : ":" + name_.tag);
}

Failure Registry::explain(std::string_view errors) const {
  if (mentions(errors, {"No space left on device", "no space left on device"})) {
    return fail(Fault::no_space, "cannot download the image: No space left on device");
  }
  if (mentions(errors, {"unauthorized", "denied:", "invalid username/password"})) {
    if (access_.credentials) return fail(Fault::denied, "{} refused the credentials", name_.host);
    return fail(Fault::denied, "{} wants credentials, or has no such image", name_.host);
  }
  if (mentions(errors, {"manifest unknown", "name unknown"})) {
    return fail(Fault::not_found, "{} has no such image", name_.host);
  }
  if (mentions(errors, {"HTTP response to HTTPS client"})) {
    return fail(Fault::failed, "{} speaks plain HTTP, and is not listed as insecure", name_.host);
  }
  if (access_.credentials && repeats(errors, *access_.credentials)) {
    return fail(Fault::failed, "skopeo failed, with a message that may show the credentials");
  }
  return fail(Fault::failed, "skopeo failed:{}", quote_tail(errors.substr(0, 2 * kKiB), 4));
}

Result<jail::Cell> Registry::start(Command command, std::string_view side, const Path& home) const {
  const auto add_option = [&](std::string_view option) {
    command.arguments.push_back(fmt::format("--{}{}", side, option));
  };
  const Path settings = home / ".config/containers";
  const HostSettings host = HostSettings::for_registry(name_.host);
  Fd login;
  if (access_.credentials) {
    login = TRY(make_auth_file(name_.host, *access_.credentials));
  } else if (access_.host_logins) {
    login = TRY(make_auth_file(host));
    TRY(copy_users_settings(host, settings));
  }
  if (login) command.descriptors[3] = login.get();
  add_option(login ? "authfile=/proc/self/fd/3" : "no-creds");
  TRY(turn_helpers_off(settings));

  std::vector<Path> lent = files_for_skopeo(settings);
  if (access_.host_logins) {
    for (const Path all : kCertificateFolders) {
      for (const std::string& one : host.hosts)
        std::ranges::copy(jail::files_in(all / one), std::back_inserter(lent));
    }
  } else {
    TRY(copy_authorities(name_.host, home / "authorities"));
    add_option(fmt::format("cert-dir={}", home / "authorities"));
  }
  if (std::ranges::any_of(access_.insecure,
                          [&](const std::string& one) { return to_lower(one) == name_.host; })) {
    add_option("tls-verify=false");
  }
  return jail::start_tool({std::move(command), home, std::move(lent), jail::Network::host},
                          access_.confinement);
}

Result<std::string> Registry::run(std::vector<std::string> arguments, std::string_view side,
                                  const Path& home, const Watch& watch) const {
  const Fd output = TRY(make_memory_file("skopeo-output", 0));
  const Fd errors = TRY(make_memory_file("skopeo-errors", 0));
  jail::Cell cell = TRY(start(
      {.arguments = std::move(arguments), .descriptors = {{1, output.get()}, {2, errors.get()}}},
      side, home));
  Child& skopeo = cell.process();
  for (;;) {
    // With whatever it has left behind.
    if (skopeo.peek_at_status(100ms)) skopeo.stop(0ms);
    const Result<int> status = skopeo.wait(0ms);
    if (!status && status.error().fault != Fault::timeout) return Failure(status.error());
    const Blob said = TRY(Blob::whole(TRY(Fd::open(output.proc_path(), O_RDONLY))));
    if (said.size > kLargestJson || TRY(errors.size()) > kLargestJson) {
      return fail(Fault::too_large, "{} answered with more than {}", name_.host,
                  format_size(kLargestJson));
    }
    if (status == 0) return said.text();
    if (status) return explain(TRY(read_file(errors.proc_path())));
    TRY(watch());
  }
}

Result<std::string> Registry::inspect(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"skopeo", "inspect", "--raw"});
  const Deadline deadline = kRegistryPatience;
  const WorkFolder scratch = TRY(WorkFolder::create(*work_ / "skopeo"));
  return run(std::move(arguments), "", scratch / "home", [&]() -> Result<void> {
    if (deadline.passed()) return fail(Fault::timeout, "{} does not answer", name_.host);
    return {};
  });
}

Result<Manifest> Registry::describe() const {
  const std::string top = TRY(inspect({address(name_.digest)}));
  if (name_.digest) TRY(about("the manifest", name_.digest->check(Sha256::of(top).hex())));
  return read_manifest(top, {[&](const Sha256& digest) { return inspect({address(digest)}); },
                             [&](const Sha256& /*digest*/, const Sha256& of_manifest) {
                               return inspect({"--config", address(of_manifest)});
                             }});
}

Result<std::vector<Blob>> Registry::download(const Manifest& manifest,
                                             const Progress& progress) const {
  const WorkFolder scratch = TRY(WorkFolder::create(*work_ / "downloads"));
  const Path home = scratch / "home";
  const Path folder = home / "image";
  TRY(make_folders(folder));
  std::uint64_t expected = 0;
  for (const Layer& layer : manifest.layers) expected += layer.size;

  const Deadline deadline = kLongestDownload;
  Deadline next_byte = kRegistryPatience;
  std::uint64_t arrived = 0;
  const Watch watch = [&]() -> Result<void> {
    const std::uint64_t now = TRY(bytes_in(folder));
    // skopeo itself would go on until the disk is full.
    if (now > expected + (2 * kLargestJson)) {
      return fail(Fault::too_large, "{} sends more than its manifest says", name_.host);
    }
    if (now != arrived) next_byte = kRegistryPatience;
    if (now / (16 * kMiB) > arrived / (16 * kMiB)) {
      progress(Tell::detail,
               fmt::format("downloaded {} of {}", format_size(now), format_size(expected)));
    }
    arrived = now;
    if (!next_byte.passed() && !deadline.passed()) return {};
    return fail(Fault::timeout, "the download from {} is too slow", name_.host);
  };
  progress(Tell::step, fmt::format("downloading {} from {}", format_size(expected), name_.host));
  TRY(run({"skopeo", "copy", "--quiet", "--preserve-digests", "--remove-signatures",
           "--retry-times=2", address(manifest.digest), "dir:" + folder.string()},
          "src-", home, watch));
  TRY(jail::reclaim(home));

  const Bundle files = TRY(Bundle::open(folder, *work_, access_.largest));
  std::vector<Blob> blobs;
  blobs.reserve(manifest.layers.size());
  for (const Layer& layer : manifest.layers) blobs.push_back(TRY(files.find(layer.packed->hex())));
  return blobs;
}

}  // namespace unclone::oci
