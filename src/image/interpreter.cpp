// The layer is made on the host, from packages that are only unpacked. Installing them in a VM
// takes an emulator many minutes, and brings SciPy, Tk and a compiler with them.
#include "image/interpreter.h"

#include <algorithm>

#include "base/digest.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "image/apt.h"
#include "image/base_root.h"
#include "image/embedded.h"
#include "jail/tool.h"

namespace unclone::image {
namespace {

/// ipykernel, matplotlib, pandas and pip, and what they load that `base` lacks. None of them needs
/// its scripts to be run.
constexpr std::string_view kInterpreterPackages =
    "fonts-dejavu-core fonts-lyx libdeflate0 libfreetype6 libfribidi0 libglib2.0-0 libgomp1 "
    "libgraphite2-3 libharfbuzz0b libimagequant0 libjbig0 libjpeg62-turbo liblcms2-2 liblerc4 "
    "libnorm1 libopenjp2-7 libpgm-5.3-0 libpng16-16 libqhull-r8.0 libraqm0 libsodium23 libtiff6 "
    "libwebp7 libwebpdemux2 libwebpmux3 libxau6 libxcb1 libxdmcp6 libzmq5 python-matplotlib-data "
    "python3-asttokens python3-backcall python3-contourpy python3-cycler python3-dateutil "
    "python3-decorator python3-entrypoints python3-executing python3-fonttools python3-ipykernel "
    "python3-ipython python3-jupyter-client python3-jupyter-core python3-kiwisolver "
    "python3-matplotlib python3-matplotlib-inline python3-nest-asyncio python3-packaging "
    "python3-pandas python3-pandas-lib python3-pexpect python3-pickleshare python3-pil "
    "python3-pip python3-prompt-toolkit python3-psutil python3-ptyprocess python3-pure-eval "
    "python3-pygments python3-pyparsing python3-six python3-stack-data python3-tornado "
    "python3-traitlets python3-tz python3-wcwidth python3-wheel python3-zmq tzdata";

/// Enough of the guest's Python to compile for it, whichever one the host has.
constexpr std::string_view kCompilerPackages =
    "libc6 libexpat1 libpython3.11-minimal python3.11-minimal zlib1g";

constexpr const char* kPythonPackages = "usr/lib/python3/dist-packages";
constexpr const char* kInterpreterFile = "layer.erofs";

/// The folder in which the layer is put together. Only programs in a cell touch what is in it.
struct Assembly {
  Result<void> run(std::vector<std::string> arguments, std::vector<Path> lent = {}) const {
    TRY(jail::run_in_cell({{.arguments = std::move(arguments)}, folder, std::move(lent)},
                          confinement, 1h));
    return {};
  }

  Path folder;
  jail::Settings confinement;
};

Result<void> unpack_packages(const Assembly& assembly, std::span<const Path> files,
                             std::string_view names, const std::string& folder) {
  std::vector<Path> chosen;
  for (const std::string_view name : split(names, ' ')) {
    const auto file = std::ranges::find_if(files, [&](const Path& candidate) {
      return candidate.filename().string().starts_with(fmt::format("{}_", name));
    });
    if (file == files.end()) return fail(Fault::internal, "apt did not download {}", name);
    chosen.push_back(*file);
  }
  std::vector<std::string> arguments = {
      "sh", "-ec", R"(for file; do dpkg-deb --extract "$file" "$0"; done)", folder};
  arguments.insert(arguments.end(), chosen.begin(), chosen.end());
  return assembly.run(std::move(arguments), chosen);
}

Result<void> fetch_packages(const WorkFolder& work, const Assembly& assembly,
                            std::string_view sources, const Progress& progress) {
  // With this one asked for, apt does not choose SciPy for fontTools.
  std::vector<std::string> wanted = {"python3-munkres"};
  for (const std::string_view name : split(kInterpreterPackages, ' ')) wanted.emplace_back(name);
  const Apt apt = TRY(Apt::open(work / "apt", sources, "", assembly.confinement, progress));
  const std::vector<Path> files = TRY(apt.download_with_dependencies(wanted));
  TRY(unpack_packages(assembly, files, kInterpreterPackages, "tree"));
  TRY(unpack_packages(assembly, files, kCompilerPackages, "compiler"));
  TRY(assembly.run({"rm", "-rf", "tree/usr/share/doc"}));
  // They are large, and Tornado's have a private key, which the bake's scan refuses.
  return assembly.run({"find", Path("tree") / kPythonPackages, "-type", "d", "-regex", ".*/tests?",
                       "-prune", "-exec", "rm", "-r", "{}", "+"});
}

Result<void> add_server(const WorkFolder& work, const Assembly& assembly) {
  const Path package = Path("tree") / kPythonPackages / "unclone_interpreter";
  const Path archive = work / "server.tar";
  TRY(write_file(archive, embedded::interpreter()));
  TRY(assembly.run({"mkdir", package}));
  return assembly.run(
      {"tar", "--extract", "--no-same-owner", "--file", archive, "--directory", package},
      {archive});
}

/// Or each kernel would compile what it imports, for it cannot write there.
Result<void> compile_python(const Assembly& assembly) {
  return assembly.run({"env", "compiler/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2",
                       "--library-path", "compiler/lib/x86_64-linux-gnu",
                       assembly.folder / "compiler/usr/bin/python3.11", "-I", "-S", "-m",
                       "compileall", "-q", "--invalidation-mode=checked-hash", "-s", "tree", "-p",
                       "/", Path("tree") / kPythonPackages});
}

Result<void> pack_interpreter(const Assembly& assembly, const Path& image) {
  TRY(assembly.run({"chmod", "-R", "u=rwX,go=rX", "tree"}));  // Whatever the host's umask is.
  TRY(assembly.run({"mkfs.erofs", "--quiet", "--all-root", kInterpreterFile, "tree"}));
  TRY(jail::reclaim(assembly.folder));
  return publish(assembly.folder / kInterpreterFile, image);
}

Start start_of(std::vector<std::string> arguments, bool restart) {
  return {.command = join(arguments, " "), .restart = restart, .arguments = std::move(arguments)};
}

}  // namespace

Recipe interpreter_recipe() {
  // A warm process cannot see the variables that its sandbox is created with. `ready` can, so it
  // hands them to the server, and a process that restarts makes it run in every clone.
  const Start ready =
      start_of({"/bin/cp", "/proc/self/environ", "/run/interpreter/ready/environment"}, false);
  return {.name = std::string(kInterpreterTemplate),
          .size = {1, 1 * kGiB},
          .environment = {"PIP_BREAK_SYSTEM_PACKAGES=1"},
          .starts = {start_of({"/usr/bin/python3", "-I", "-m", "unclone_interpreter"}, false),
                     start_of({"/bin/true"}, true)},
          .ready = ready.command,
          .ready_timeout_ms = 600'000,
          .is_public = true,
          .ready_arguments = ready.arguments};
}

std::string interpreter_layer_name() {
  static const std::string kName =
      fmt::format("interpreter-{}-{:.12}", kSuite,
                  Digest().add_field(kInterpreterPackages).add(embedded::interpreter()).finish());
  return kName;
}

Result<InterpreterLayer> get_interpreter_layer(const Cache& cache, const Progress& progress) {
  const auto build = [&](const Path& entry, const WorkFolder& work) -> Result<void> {
    const std::string sources = TRY(get_base_root(cache, progress)).sources;
    progress(Tell::step, "adding Jupyter, matplotlib and pandas to the base image (once)");
    const Assembly assembly{work / "layer", cache.confinement()};
    TRY(make_folders(assembly.folder));
    TRY(fetch_packages(work, assembly, sources, progress));
    TRY(add_server(work, assembly));
    TRY(compile_python(assembly));
    TRY(pack_interpreter(assembly, entry / kInterpreterFile));
    return note_digest(entry / kInterpreterFile);
  };
  const Path entry = TRY(about("cannot build the image of code-interpreter",
                               cache.get(interpreter_layer_name(), progress, build)));
  std::string digest = TRY(noted_digest(entry / kInterpreterFile));
  return InterpreterLayer{entry / kInterpreterFile, std::move(digest)};
}

Result<void> discard_damaged_interpreter_layer(const Cache& cache) {
  return cache.discard_if_damaged(interpreter_layer_name(), kInterpreterFile);
}

}  // namespace unclone::image
