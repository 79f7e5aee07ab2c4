"""Images that are not Debian: with one program, on musl, or with systemd as their init.

`identical` forks, taken before any other capture, are the control: they renew nothing.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import relr
from harness import ROOT, eventually

import oci
from api import output_of

ONLY = Path(__file__).parent / "programs" / "only.c"
#: A wheel for musl is the nearest source of an OpenSSL that was built for it.
MUSL_LIBRARIES = ROOT / "build" / "tools" / "musl" / "psycopg2_binary.libs"
IDENTITY = ["/etc/machine-id", "/etc/hostname", "/proc/sys/kernel/random/boot_id"]


def build(unclone, folder, name, entries, recipe="", **config):
    origin = oci.Image([oci.layer(entries)], config, compressed=False).write_layout(folder / name)
    head = f'name = "{name}"\nfrom = "{origin}"\nmemory = "128MiB"\n'
    done = unclone.attempt("template", "build", unclone.recipe(head + recipe), timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stderr


def compiled(folder, *options):
    if not shutil.which("musl-gcc"):
        pytest.skip("it needs musl-gcc, from Debian's musl-tools")
    subprocess.run(["musl-gcc", "-s", *options, "-o", folder / "only", ONLY], check=True)
    return oci.host("only", folder / "only")


def run(box, *command, **body):
    with box.stream(command, **body) as lines:
        output, last = output_of(lines)
    assert last["exit"]["status"] == 0, (command, output, last)
    return output.decode().strip()


def answer_of(box, server):
    return dict(line.split("=") for line in run(box, "/only", "ask", server).split())


def identities(boxes):
    return {box.read(path) for box in boxes for path in IDENTITY}


@pytest.mark.slow
def test_an_image_of_one_static_program_is_built_pooled_and_renewed(unclone, api, tmp_path):
    recipe = """
        pool = 1
        run = [{ command = ["/only", "write", "/tmp/built"] }]
        ready = ["/only", "ask", "server"]
        [[start]]
        command = ["/only", "serve", "server"]
        on_clone = "restart"
    """
    build(unclone, tmp_path, "bare", [compiled(tmp_path, "-static")], recipe)
    eventually(lambda: api.metric("unclone_pool_ready") == 1, "it is pooled")
    box = api.create(template="bare")
    assert api.events(sandbox=box.id, detail="create, from the pool")
    unclone("template", "pool", "bare", 0)
    assert run(box, "/only", "who") == "0 0 /"
    assert run(box, "/only", "write", "/tmp/mine", user="5") == ""
    assert box.read("/tmp/built") == b""
    assert box.read("/etc/resolv.conf") == b"nameserver 100.64.0.2\n"
    hosts = box.read("/etc/hosts").decode()
    assert "127.0.0.1\tlocalhost" in hosts
    assert box.read("/etc/hostname").decode().strip() in hosts
    with box.stream("echo a script") as lines:
        assert output_of(lines)[1]["exit"]["status"] == 127

    [twin], [child] = box.fork(identity="identical"), box.fork()
    assert len(identities([box, twin])) == 3
    assert len(identities([box, child])) == 6
    assert answer_of(twin, "server") == answer_of(box, "server") != answer_of(child, "server")


@pytest.fixture(scope="module")
def musl(unclone, tmp_path_factory):
    """It has no shell either, and something odd wherever the agent mounts or writes."""
    folder = tmp_path_factory.mktemp("musl")
    entries = [
        compiled(folder),
        oci.host("libraries/ld-musl-x86_64.so.1", "/lib/ld-musl-x86_64.so.1"),
        oci.symlink("lib", "usr/lib"),
        oci.symlink("usr/lib", "/libraries"),
        oci.file("etc/ld-musl-x86_64.path", "/lib"),
        oci.file("etc/passwd", "app:x:700:701::/home/app:\n"),
        oci.file("etc/group", "staff:x:50:\n"),
        oci.file("etc/machine-id", mode=0o444),
        oci.file("etc/ssh/ssh_host_ed25519_key.pub", "the image's"),
        oci.symlink("etc/resolv.conf", "/run/systemd/resolve/stub-resolv.conf"),
        oci.symlink("etc/hostname", "/nowhere/hostname"),
        oci.fifo("etc/hosts"),
        oci.folder("etc/ld.so.preload"),
        oci.folder("run/server", uid=700, mode=0o750),
        oci.symlink("var/run", "/run"),
        oci.symlink("tmp", "/var/scratch"),
        oci.symlink("sys", "/proc"),
        oci.file("dev"),
    ]
    for name in ("libcrypto", "libssl"):
        for library in MUSL_LIBRARIES.glob(f"{name}-*"):
            entries.append(oci.file(f"libraries/{name}.so.3", relr.unpacked(library.read_bytes())))
            entries.append(oci.symlink(f"libraries/{library.name}", f"{name}.so.3"))
    recipe = """
        uncovered = "warn"
        [[start]]
        command = ["/only", "clean", "/only", "serve", "hooked"]
        [[start]]
        command = ["/only", "raw", "/only", "serve", "missed"]
    """
    build(unclone, folder, "musl", entries, recipe, User="app", WorkingDir="/work/here")
    return "musl"


def test_the_images_user_and_directory_are_the_defaults(api, musl):
    box = api.create(template=musl)
    users = {"": "700 701", "root": "0 0", "app:staff": "700 50", "9:8": "9 8", "9": "9 0"}
    for user, ids in users.items():
        assert run(box, "/only", "who", user=user) == f"{ids} /work/here"
    assert "no group 'wheel'" in box.refuses(
        "400 invalid_request", "exec", command=["x"], user="app:wheel"
    )
    box.write("note", b"mine")
    assert box.files("GET", "/stat", path="/work/here/note")["uid"] == 700
    api.refused("403 forbidden", "PUT", f"{box.path}/files", params={"path": "/etc/note"})


def test_odd_files_in_an_image_do_not_keep_the_agent_from_its_own(api, musl):
    boxes = [api.create(template=musl) for _ in range(2)]
    assert len(identities(boxes)) == 6
    assert len({box.read("/etc/ssh/ssh_host_ed25519_key.pub") for box in boxes}) == 2
    assert boxes[0].read("/etc/resolv.conf") == b"nameserver 100.64.0.2\n"
    assert b"localhost" in boxes[0].read("/etc/hosts")
    for path in ("/tmp/note", "/var/run/server/pid"):
        run(boxes[0], "/only", "write", path)


def test_the_hooks_reach_musl_programs_whose_environment_was_cleared(api, musl):
    box = api.create(template=musl)
    for way, hooked in {"clean": "yes", "spawn": "yes", "raw": "no"}.items():
        assert run(box, "/only", way, "/only", "hooked") == hooked
    assert run(box, "/only", "hooked", env={"LD_PRELOAD": "/the/users.so"}) == "yes"
    box.write("/etc/ld.so.preload", b"", user="root")
    assert run(box, "/only", "hooked") == "no"


def test_openssl_on_musl_is_renewed_and_a_process_that_was_missed_is_reported(api, musl):
    if not MUSL_LIBRARIES.exists():
        pytest.skip("scripts/test installs an OpenSSL for musl")
    box = api.create(template=musl)
    twins, children = box.fork(2, identity="identical"), box.fork(2)
    one, other = (answer_of(twin, "hooked") for twin in twins)
    assert one["tickets"] == other["tickets"]
    one, other = (answer_of(child, "hooked") for child in children)
    assert {name for name in one if one[name] != other[name]} == {"draw", "tickets"}

    assert answer_of(children[0], "missed") == answer_of(children[1], "missed")
    processes = api("GET", f"{box.path}/processes")["items"]
    [missed] = [process["pid"] for process in processes if "missed" in process["command"]]
    [report] = [one for one in children[0].inspect()["uncovered"] if one["cryptographic"]]
    assert report["pid"] == missed
    assert "without Unclone's hook" in report["reason"]


def with_libraries(*programs):
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=True).stdout
    paths = {*map(str, programs), *re.findall(r"(/\S+) \(0x", listing)}
    return [oci.host(path.lstrip("/"), path) for path in sorted(paths)]


APP = """
[Service]
Type=oneshot
RemainAfterExit=yes
Environment=SEEN=%m-%b
ExecStart=/bin/sh -c 'sleep 1; echo booted > /booted'
"""
TICKER = "[Service]\nExecStart=/bin/sleep 6000\n"


@pytest.fixture(scope="module")
def systemd(unclone, tmp_path_factory):
    """This host's systemd and journald, with busybox."""
    home = Path("/lib/systemd")
    if not (home / "systemd").exists() or not Path("/bin/busybox").exists():
        pytest.skip("it needs Debian's systemd and busybox-static")
    programs = [home / "systemd", home / "systemd-journald", *home.glob("systemd-executor")]
    entries = [oci.folder("usr/lib"), oci.folder("usr/bin")]
    entries += [oci.symlink("lib", "usr/lib"), oci.symlink("bin", "usr/bin")]
    entries += with_libraries(*programs, "/bin/systemctl", "/bin/journalctl", "/bin/systemd-cat")
    entries += [
        oci.host("bin/busybox", "/bin/busybox"),
        oci.symlink("sbin/init", "/lib/systemd/systemd"),
    ]
    entries += [oci.symlink(f"bin/{tool}", "busybox") for tool in ("sh", "sleep")]
    entries += [oci.file("etc/passwd", "root:x:0:0::/:/bin/sh\n"), oci.file("etc/os-release")]
    units = "lib/systemd/system"
    for unit in (home / "system").glob("*"):
        if unit.is_file() and re.fullmatch(
            r".*\.target|systemd-journald(-dev-log)?\.s\w+", unit.name
        ):
            entries.append(oci.host(f"{units}/{unit.name}", unit))
    own = {"app": APP, "ticker": TICKER, "systemd-networkd": TICKER}
    entries += [oci.file(f"{units}/{name}.service", text) for name, text in own.items()]
    for name in (*own, "systemd-journald"):
        wanted = f"etc/systemd/system/multi-user.target.wants/{name}.service"
        entries.append(oci.symlink(wanted, f"/{units}/{name}.service"))
    entries.append(oci.symlink("etc/systemd/system/default.target", f"/{units}/multi-user.target"))
    build(unclone, tmp_path_factory.mktemp("systemd"), "systemd", entries, 'init = ["/sbin/init"]')
    return "systemd"


def cached_ids(box):
    """The machine ID and the boot ID, as systemd has them and as journald writes them."""
    script = """systemctl show --value -p Environment app; systemd-cat -t test sh -c "echo mark"
        journalctl --sync; journalctl --merge -t test -n 1 -o export"""
    said = run(box, "/bin/sh", "-c", script)
    journal = [re.search(f"_{name}_ID=(.*)", said)[1] for name in ("MACHINE", "BOOT")]
    return [*re.search("SEEN=(.*)-(.*)", said).groups(), *journal]


@pytest.mark.slow
def test_systemd_runs_its_units_and_is_frozen_and_renewed_like_the_rest(api, systemd):
    box = api.create(template=systemd)
    assert box.read("/booted") == b"booted\n"
    script = "systemctl is-system-running; systemctl is-active ticker systemd-networkd; :"
    assert run(box, "/bin/sh", "-c", script).split() == ["running", "active", "inactive"]
    assert box.read("/proc/1/comm") == b"systemd\n"
    script = "cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj; kill $PPID"
    assert run(box, "/bin/sh", "-c", script).split() == ["0", "-1000"]

    # A hook runs after the restore and before the thaw.
    look = """#!/bin/sh
        for p in /proc/[0-9]*; do
          [ -e $p/exe ] && [ $p != /proc/$$ ] && [ $p != /proc/$PPID ] || continue
          read name < $p/comm; read place < $p/wchan; echo $name $place
        done > /seen"""
    box.write("/etc/unclone/after-restore.d/look", look.encode(), mode="755")
    assert "No space left" in run(box, "/bin/sh", "-c", "busybox cat /dev/zero 2>&1 >/run/full; :")
    [twin], [child] = box.fork(identity="identical"), box.fork()
    for member in (box, twin, child):
        run(member, "/bin/busybox", "rm", "/run/full")
    seen = dict(line.split() for line in child.read("/seen").decode().splitlines())
    assert set(seen) == {"systemd", "systemd-journal", "sleep"}
    assert set(seen.values()) <= {"do_freezer_trap", "get_signal"}
    assert box.read("/proc/1/wchan").decode() not in seen.values()
    # Its sleep is static.
    assert [process["program"] for process in child.inspect()["uncovered"]] == ["busybox"]

    assert cached_ids(twin) == cached_ids(box)
    machine, _, boot = (child.read(path).decode().strip().replace("-", "") for path in IDENTITY)
    assert cached_ids(child) == [machine, boot] * 2
    assert len(identities([box, child])) == 6
    assert (
        run(child, "/bin/sh", "-c", "systemctl stop ticker; systemctl is-active ticker || :")
        == "inactive"
    )
