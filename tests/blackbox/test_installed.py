"""The program as its package and `cmake --install` leave it, away from the checkout."""

import contextlib
import os
import pty
import re
import select
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PROGRAM, ROOT, Unclone

# The package goes into overlays of this mount namespace alone, in which the checkout is hidden.
INSTALL = """
mount -t tmpfs tmpfs "$0"
for folder in /usr /var/lib/dpkg /var/cache /var/log; do
  mkdir -p "$0/upper$folder" "$0/work$folder"
  parts="lowerdir=$folder,upperdir=$0/upper$folder,workdir=$0/work$folder"
  mount -t overlay -o "$parts" overlay $folder
done
mount -t tmpfs tmpfs "$2"
[ ! -d /run/systemd ] || mount -t tmpfs tmpfs /run/systemd
echo mounted
dpkg --no-triggers --install "$1" >&2
echo installed
exec cat
"""
ORDINARY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """The words that run a command on a system which has the package."""
    if os.geteuid() != 0:
        pytest.skip("only root can install a package")
    folder = tmp_path_factory.mktemp("package")
    package = subprocess.check_output([ROOT / "scripts/package", folder], text=True).strip()
    overlays = tmp_path_factory.mktemp("overlays")
    command = ["unshare", "--mount", "--net", "sh", "-ec", INSTALL, overlays, package, ROOT]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, cwd="/", **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("overlays cannot be mounted here")
        assert holder.stdout.readline() == "installed\n"
        yield ["nsenter", f"--target={holder.pid}", "--mount", "--net"]


@pytest.mark.parametrize("user", [[], ORDINARY], ids=["root", "ordinary"])
@pytest.mark.slow
def test_the_package_runs_a_command_and_the_audit(system, baked_home, user):
    with tempfile.TemporaryDirectory() as name:
        output_of("cp", "-a", "--sparse=always", baked_home, name)
        if user:
            output_of("chown", "-R", "65534:65534", name)
        with contextlib.closing(Unclone(Path(name, baked_home.name))) as unclone:
            unclone.command = [*system, *user, "/usr/bin/unclone"]
            unclone.env |= {"HOME": name, "UNCLONE_CACHE": name}
            assert unclone("run", "base", "--", "echo", "installed") == "installed"
            table = unclone("audit", "--clones", 2, "--mode", "unclone")
            assert re.search(r"^getrandom +2 unique$", table, re.MULTILINE)


def test_systemd_finds_no_fault_in_the_unit(system):
    said = output_of(*system, "systemd-analyze", "verify", "unclone.service")
    # Before version 254 it ignores this one setting.
    assert [x for x in said.splitlines() if "unclone" in x and "DelegateSubgroup" not in x] == []


@pytest.mark.parametrize("abstract", [False, True], ids=["path", "abstract"])
def test_the_service_takes_over_and_tells_systemd_when_it_serves(own_unclone, abstract):
    if abstract:
        own_unclone("ls")
        assert own_unclone.daemon()
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
    ):
        manager.bind("\0" * abstract + f"{folder}/notify")
        manager.settimeout(60)
        variables = {"NOTIFY_SOCKET": "@" * abstract + f"{folder}/notify"}
        with own_unclone.start("serve", env=variables) as daemon:
            try:
                assert manager.recv(100) == b"READY=1"
                assert own_unclone.daemon() == daemon.pid
            finally:
                daemon.terminate()
        assert daemon.returncode == 0


@pytest.mark.parametrize(
    ("shell", "first"),
    [
        ("bash --norc", ". /usr/share/bash-completion/bash_completion"),
        ("zsh --no-rcs", "autoload compinit; compinit -u -D"),
        (
            "fish --private --no-config",
            "set fish_complete_path /usr/share/fish/vendor_completions.d",
        ),
    ],
)
def test_a_tab_completes_commands_options_and_files(system, tmp_path, shell, first):
    (tmp_path / "a-template.toml").touch()
    ours, theirs = pty.openpty()
    variables = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "TERM": "xterm"}
    command = [*system, "setsid", "--ctty", "--wait", *shell.split(), "-i"]
    with subprocess.Popen(command, env=variables, stdin=theirs, stdout=theirs, stderr=theirs) as it:
        try:
            # The mistake in the file that it completes shows all three words to be right.
            keys = f"{first}\ncd\nunclone templ\tbui\t --no-c\ta-t\t\n"
            os.write(ours, keys.encode())
            shown = b""
            while not re.search(rb"unclone: .*a-template\.toml", shown):
                assert select.select([ours], [], [], 30)[0], shown
                shown += os.read(ours, 4096)
        finally:
            it.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["secret", ""], ["set", "ls", "rm"]),
        (["fork", "sb_1", "--co"], ["--count"]),
        (["fork", "--count", "-"], []),
        (["run", "base", "--", "ls", "-"], []),
        (["nonsense", ""], []),
        ([], []),
    ],
)
def test_only_what_fits_there_is_offered(typed, offered):
    assert output_of(PROGRAM, "--complete", *typed).split() == offered


def commands_below(words=()):
    yield list(words)
    for word in output_of(PROGRAM, "--complete", *words, "").split():
        yield from commands_below([*words, word])


def test_each_help_has_an_example_with_options_that_exist():
    commands = list(commands_below())
    assert ["snapshot", "export"] in commands
    for words in commands:
        examples = re.findall(
            r"^  unclone (.*)", output_of(PROGRAM, *words, "--help"), re.MULTILINE
        )
        assert examples, words
        for example in map(shlex.split, examples):
            assert example[: len(words)] == words
            own = example[: example.index("--")] if "--" in example else example
            for place, word in enumerate(own):
                if word.startswith("--"):
                    assert word in output_of(PROGRAM, "--complete", *own[: place + 1]).split()


def test_cmake_installs_below_any_prefix_with_a_whole_manual_page(tmp_path):
    prefix = tmp_path / "a prefix"
    output_of("cmake", "--build", ROOT / "build")
    output_of("cmake", "--install", ROOT / "build", "--prefix", prefix)
    assert output_of(prefix / "bin/unclone", "--version") == output_of(PROGRAM, "--version")
    unit = (prefix / "lib/systemd/system/unclone.service").read_text()
    assert f'ExecStart="{prefix}/bin/unclone" serve' in unit

    links = [
        page.parent / target
        for page in (prefix / "share/doc/unclone").rglob("*.md")
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []

    source = prefix / "share/man/man1/unclone.1"
    assert output_of("groff", "-man", "-ww", "-z", source) == ""
    page = output_of("groff", "-man", "-Tascii", "-P-cbou", "-rLL=500n", source)
    assert all(" ".join(["unclone", *words]) in page for words in commands_below())
    assert "--max-live value" in page
    shutil.rmtree(prefix)
