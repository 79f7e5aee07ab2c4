#include "image/base_root.h"

#include "base/digest.h"
#include "base/io/file.h"
#include "image/apt.h"
#include "image/embedded.h"
#include "jail/many_users.h"
#include "jail/tool.h"
#include "wire/lifecycle.h"

namespace unclone::image {
namespace {

constexpr const char* kRootFile = "root.erofs";
/// In a user namespace a real chown fails with an error that fakeroot does not expect.
constexpr const char* kOnlyFakeOwners = "FAKEROOTDONTTRYCHOWN=1";

std::vector<std::string> bootstrap_arguments() {
  return {
      "mmdebstrap",
      "--verbose",
      "--variant=apt",
      "--architectures=amd64",
      "--format=tar",
      std::string("--keyring=") + kDebianKeyring,
      "--include=bash,ca-certificates,curl,gcc,git,iproute2,iptables,jq,less,libc6-dev,login,make,"
      "mount,netbase,nodejs,npm,openssh-client,openssh-server,openssl,patch,procps,python3,"
      "python3-numpy,python3-pip,python3-setuptools,python3-venv,python-is-python3,rsync,sudo,"
      "unzip",
      "--dpkgopt=force-unsafe-io",
      "--dpkgopt=path-exclude=/usr/share/man/*",
      "--dpkgopt=path-exclude=/usr/share/locale/*",
      "--dpkgopt=path-exclude=/usr/share/doc/*",
      "--dpkgopt=path-include=/usr/share/doc/*/copyright",
      // With it, pip installs nothing outside a venv. A sandbox is as easily thrown away as one.
      "--dpkgopt=path-exclude=/usr/lib/python3*/EXTERNALLY-MANAGED",
      R"(--customize-hook=chroot "$1" useradd --create-home --shell /bin/bash --password '*' user)",
      R"(--customize-hook=chmod 755 "$1/home/user")",
      R"(--customize-hook=echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' > "$1/etc/sudoers.d/user")",
      R"(--customize-hook=chmod 440 "$1/etc/sudoers.d/user")",
      R"(--customize-hook=printf '127.0.0.1\tlocalhost\n::1\tlocalhost\n' > "$1/etc/hosts")",
      // Each program then opens one file for its locale, where it would open thirteen.
      R"(--customize-hook=chroot "$1" localedef --add-to-archive /usr/lib/locale/C.utf8)",
      // These two hold the host's settings.
      R"(--customize-hook=rm -f "$1/etc/resolv.conf" "$1/etc/apt/apt.conf.d/99mmdebstrap")",
      R"(--customize-hook=touch "$1/etc/resolv.conf")",
      "--customize-hook=download /etc/apt/sources.list sources.list",
  };
}

jail::Freedom freedom_with(bool has_users) {
  return has_users ? jail::Freedom::root_inside : jail::Freedom::tool;
}

/// What mmdebstrap must run under where it cannot be root. See guest/loader.
Result<std::vector<std::string>> prepare_fake_root(const Path& folder) {
  std::error_code error;
  const Path loader = std::filesystem::canonical(folder, error) / "loader";
  if (error) return system_failure(error.value(), "find " + folder.string());
  TRY(write_file(loader, embedded::loader(), 0700));
  // fakechroot must not see the variable as it starts: it would add an option with which it drops
  // the last arguments of scripts.
  return std::vector<std::string>{"fakechroot", "--environment=none", "fakeroot", "env",
                                  fmt::format("FAKECHROOT_ELFLOADER={}", loader)};
}

/// Leaves root.tar and sources.list in `folder`.
Result<void> bootstrap(const Path& folder, bool has_users, const jail::Settings& confinement,
                       const Progress& progress) {
  const std::string settings = TRY(host_download_settings());
  TRY(write_file(folder / "apt.conf", settings));
  jail::Tool tool{{.arguments = bootstrap_arguments(), .environment = {kOnlyFakeOwners}},
                  folder,
                  files_for_downloads(settings),
                  jail::Network::host,
                  freedom_with(has_users)};
  tool.lent.insert(tool.lent.end(),
                   {"/etc/apt/apt.conf.d", "/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d"});
  std::vector<std::string>& arguments = tool.command.arguments;
  arguments.insert(
      arguments.end(),
      {has_users ? "--mode=root" : "--mode=fakechroot",
       "--setup-hook=upload apt.conf /etc/apt/apt.conf.d/99mmdebstrap", kSuite, "root.tar"});
  if (!has_users) {
    tool.wrapper = TRY(prepare_fake_root(folder));
    // fakechroot leads /sys to the cell's own, and dpkg fails if that is no folder.
    tool.lent.emplace_back("/sys/devices/system/cpu/online");
    // mmdebstrap appends the guests' libraries, and its stand-in for chroot skips the loader.
    tool.command.environment.emplace_back("LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu:/usr/lib64");
  }
  // Given none, mmdebstrap uses Debian's own.
  for (std::string& line : TRY(sources_on_host_mirrors())) arguments.push_back(std::move(line));
  TRY(jail::run_in_cell(std::move(tool), confinement, 2h,
                        [&](std::string_view line) { progress(Tell::detail, line); }));
  return {};
}

/// Makes kRootFile of root.tar.
Result<void> pack(const Path& folder, bool has_users, const jail::Settings& confinement) {
  // Not compressed: an emulated guest would spend longer inflating a page than reading it.
  constexpr const char* kScript = R"(tree=$TMPDIR/tree
mkdir -m 755 "$tree"
tar --extract --file=root.tar --directory="$tree" --xattrs --numeric-owner --anchored "$@"
rm root.tar
mkfs.erofs --quiet "$0" "$tree"
rm -r "$tree")";
  Command command{.arguments = {"sh", "-ec", kScript, kRootFile, "--exclude=./dev/*"},
                  .environment = {kOnlyFakeOwners}};
  // It carries the files' owners from one command to the next, at a message for each call.
  if (!has_users) command.arguments.insert(command.arguments.begin(), {"fakeroot", "--"});
  for (const std::string_view pattern : wire::kPerMachineFiles) {
    command.arguments.push_back(fmt::format("--exclude=.{}", pattern));
  }
  TRY(jail::run_in_cell(
      {.command = std::move(command), .folder = folder, .freedom = freedom_with(has_users)},
      confinement, 1h));
  return {};
}

}  // namespace

std::string base_root_name() {
  Digest digest;
  for (const std::string& argument : bootstrap_arguments()) digest.add_field(argument);
  for (const std::string_view pattern : wire::kPerMachineFiles) digest.add_field(pattern);
  return fmt::format("root-{}-{:.12}", kSuite, digest.finish());
}

Result<BaseRoot> get_base_root(const Cache& cache, const Progress& progress) {
  const auto build = [&](const Path& entry, const WorkFolder& work) -> Result<void> {
    progress(Tell::step, "installing Debian into the base image (once; a few minutes)");
    const Path folder = work / "root";
    TRY(make_folders(folder));
    // Debian's files belong to many users. Where a cell cannot have them, they are faked.
    const bool has_users = jail::can_have_many_users(cache.confinement());
    TRY(bootstrap(folder, has_users, cache.confinement(), progress));
    progress(Tell::step, "packing the base image");
    TRY(pack(folder, has_users, cache.confinement()));
    TRY(jail::reclaim(folder));
    for (const char* name : {kRootFile, "sources.list"}) TRY(publish(folder / name, entry / name));
    return note_digest(entry / kRootFile);
  };
  const Path entry =
      TRY(about("cannot build the base image", cache.get(base_root_name(), progress, build)));
  std::string digest = TRY(noted_digest(entry / kRootFile));
  std::string sources = TRY(read_file(entry / "sources.list"));
  return BaseRoot{entry / kRootFile, std::move(digest), std::move(sources)};
}

Result<void> discard_damaged_base_root(const Cache& cache) {
  return cache.discard_if_damaged(base_root_name(), kRootFile);
}

}  // namespace unclone::image
