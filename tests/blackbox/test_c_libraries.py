"""glibc, SQLite, GnuTLS, NSS, libgcrypt and copies of OpenSSL. `identical` forks are the control.

A value's name says who may share it. Only a fresh clone renews an `unseeded` one, every restore a
`crypto` one, and nothing a `seeded` or `chosen` one.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from back_end import SLOWNESS
from compilers import TOOLS, c_program
from harness import ROOT, some
from talking import compare, keys_of

pytestmark = pytest.mark.slow

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
STATIC_OPENSSL = [LIBRARIES / "libssl.a", LIBRARIES / "libcrypto.a"]
PROBES = {
    name: f"python3 /srv/{name}_probe.py" for name in ("glibc", "sqlite", "gnutls", "nss", "gcrypt")
}
UNSEEN = "it runs without Unclone's hooks, so its generators cannot be seen"
SESSIONS = "its cache of TLS sessions cannot be reached"


def build(folder, name, source, *options, **compiler):
    c_program(folder, source, "-Wl,-rpath,$ORIGIN", *options, name=name, **compiler)


def start_all(api, folder, programs):
    """A sandbox with the folder's files and the probes in /srv, where the programs have drawn."""
    box = api.create(template="runtimes")
    sources = ["-C", folder, ".", "-C", ROOT / "guest/probes/families"]
    probes = [f"{name}_probe.py" for name in PROBES]
    box.write("/srv/all.tar", subprocess.check_output(["tar", "-c", *sources, *probes]))
    box.sh("cd /srv; tar xf all.tar; mkfifo " + " ".join(f"{n}.in {n}.out" for n in programs))
    for name, command in programs.items():
        box.start(["sh", "-c", f"exec {command} <>{name}.in 1<>{name}.out 2>>errors"], cwd="/srv")
    ask_all(box, programs, first="")
    return box


def ask_all(box, programs, first="echo 1<>$name.in"):
    lines = box.sh(
        f"""cd /srv; for name in {" ".join(programs)}; do
          {first}
          read -r -t {120 * SLOWNESS} line <>$name.out || {{ echo $name; cat errors; false; }}
          echo "$line"
        done"""
    )
    return dict(zip(programs, map(read_answer, lines.splitlines()), strict=True))


def read_answer(line):
    if line.startswith("{"):
        return json.loads(line)
    assert "!" not in line
    kind = "unseeded" if line.startswith("glibc") else "crypto"
    return dict(f"{kind}_{pair}".split("=") for pair in line.split("\t"))


def named_in(box):
    return {process["program"]: process["reason"] for process in box.record["uncovered"]}


def answers_in_copies(parent, programs):
    found = {"identical": [ask_all(b, programs) for b in parent.fork(2, identity="identical")]}
    first, second = parent.fork(2)
    found["named"] = named_in(first)
    # Forks of a fork: `first` has not drawn since its restore, and `second` has.
    [replay], [grandchild] = first.fork(identity="replay"), first.fork()
    found["fresh"] = [ask_all(box, programs) for box in (first, second, grandchild, parent)]
    found["replay"] = [found["fresh"][0], ask_all(replay, programs)]
    found["later"] = [ask_all(box, programs) for box in (*second.fork(), second)]
    parent.api.remove_all()
    return found


def check_renewal(answers, program):
    for family in ("fresh", "later"):
        copies = [answer[program] for answer in answers[family]]
        renewed = set(some(keys_of(copies[0], "unseeded", "crypto")))
        assert compare(copies) == (keys_of(copies[0], "seeded", "chosen"), renewed)
    replays = [answer[program] for answer in answers["replay"]]
    secret = keys_of(replays[0], "crypto")
    assert compare(replays) == (set(replays[0]) - secret, secret)


def check_control(answers, program):
    twins = [answer[program] for answer in answers["identical"]]
    # Once it is hooked, OpenSSL keeps no state for its draws.
    stateless = {"crypto", "crypto_private"} if program.startswith("openssl") else set()
    assert compare(twins)[0] >= set(twins[0]) - stateless


def build_red_hats_openssl(folder):
    """No registry has a build of Red Hat's, so this is Debian's with their way of seeding."""
    symbols = subprocess.check_output(["nm", "-D", LIBRARIES / "libcrypto.so"], text=True)
    versions = {}
    for line in symbols.splitlines():
        name, _, version = line.split()[-1].partition("@@")
        if version:
            versions[version] = versions.get(version, "") + f"{name};"
    script = folder / "versions"
    script.write_text("".join(f"{version} {{{names}}};" for version, names in versions.items()))
    linker = f"-Wl,--wrap=getentropy,--version-script={script},-Bsymbolic,-soname=libcrypto.so.3"
    whole = ["-Wl,--whole-archive", LIBRARIES / "libcrypto.a", "-Wl,--no-whole-archive"]
    (folder / "red_hat").mkdir()
    build(
        folder / "red_hat", "libcrypto.so.3", "red_hats_seed.c", "-shared", "-fPIC", linker, *whole
    )
    # The guest's may be of another release.
    shutil.copy(LIBRARIES / "libssl.so.3", folder / "red_hat")
    build(folder / "red_hat", "openssl_red_hat", "openssl_user.c", "-lssl", "-lcrypto")


def build_with_old_openssl(folder):
    wheel = TOOLS / "psycopg2-with-openssl-1.1.1"
    if not wheel.exists():
        platform = [
            "--python-version=3.11",
            "--platform=manylinux2014_x86_64",
            "--only-binary=:all:",
        ]
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", wheel, *platform]
        subprocess.run([*install, "psycopg2-binary==2.9.5"], check=True)
    libraries = [shutil.copy(file, folder) for file in some(list(wheel.glob("*/lib*.so.1.1")))]
    build(folder, "openssl_111", "openssl_user.c", *libraries)


COMMANDS = PROBES | {
    "seeds": "./seeds $(date +%s)",
    "gcrypt_pool": "./gcrypt_pool",
    "gnutls_server": "./gnutls_server",
    "sqlite_inside": "./sqlite_inside",
    "sqlite_static": "./sqlite_static",
    "openssl_111": "./openssl_111",
    "openssl_hidden": "./openssl_hidden",
    "openssl_red_hat": "red_hat/openssl_red_hat",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    sqlite = [LIBRARIES / "libsqlite3.a", "-lm"]
    build(folder, "seeds", "seeds.c", compiler=("c++", "-xc++"))
    build(folder, "gcrypt_pool", "gcrypt_pool.c", "-rdynamic")
    build(folder, "gnutls_server", "gnutls_server.c", "-l:libgnutls.so.30")
    build(folder, "sqlite_inside", "sqlite_user.c", *sqlite)
    build(folder, "sqlite_static", "sqlite_user.c", "-static", *sqlite)
    build(folder, "openssl_hidden", "openssl_user.c", *STATIC_OPENSSL)
    build_red_hats_openssl(folder)
    build_with_old_openssl(folder)
    return folder


@pytest.fixture(scope="module")
def answers(with_runtimes, built):
    return answers_in_copies(start_all(with_runtimes.api(), built, COMMANDS), COMMANDS)


@pytest.mark.parametrize("program", COMMANDS)
def test_each_generator_is_renewed_as_its_kind_asks(answers, program):
    check_renewal(answers, program)


@pytest.mark.parametrize("program", COMMANDS)
def test_without_renewal_the_draws_are_shared(answers, program):
    check_control(answers, program)


def test_seeded_sequences_are_those_of_a_machine_without_hooks(answers, built):
    command = [built / "seeds", str(int(time.time()))]
    lines = subprocess.run(command, input="\n", capture_output=True, text=True, check=True)
    here, there = json.loads(lines.stdout.splitlines()[1]), answers["fresh"][0]["seeds"]
    for key in some(keys_of(here, "seeded")):
        assert there[key] == here[key], key


def test_only_what_cannot_be_seen_or_reached_is_named(answers):
    assert answers["named"] == {"sqlite_static": UNSEEN, "openssl_hidden": SESSIONS}


def test_what_is_not_renewed_is_left_alone_and_named(with_runtimes, tmp_path):
    build(tmp_path, "openssl_own", "openssl_user.c", *STATIC_OPENSSL)
    # The FIPS provider is known by its name alone.
    build(tmp_path, "fips.so", "red_hats_seed.c", "-shared", "-fPIC", "-lcrypto")
    (tmp_path / "heap.py").write_text(
        """if True:
        import ctypes, time
        libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(256)
        ctypes.CDLL("./fips.so")
        libc.initstate(int(time.time()), buffer, ctypes.c_size_t(256))
        while True:
            print(f'{{"unseeded": {libc.random()}}}', flush=True)
            input()"""
    )
    programs = {"openssl_own": "./openssl_own without-configuration", "heap": "python3 heap.py"}
    box = start_all(with_runtimes.api(), tmp_path, programs)
    twins = box.fork(2, identity="replay")
    assert ask_all(twins[0], programs) == ask_all(twins[1], programs)
    assert named_in(twins[0]) == {
        "openssl_own": "OpenSSL in openssl_own has seeded a generator of its own",
        "python3.13": "OpenSSL's FIPS provider has generators of its own; "
        "it gave initstate a buffer on the stack or the heap, which may be gone",
    }
    assert "openssl_own" in with_runtimes.fails(2, "fork", box.id)
    box.api.remove_all()


def test_the_hooks_neither_crash_a_program_nor_hang_its_child(with_runtimes, tmp_path):
    program = c_program(tmp_path, "undisturbed.c", "-rdynamic", "-fno-builtin")
    box = with_runtimes.api().create(template="runtimes")
    box.write("/srv/program", program)
    assert box.sh("chmod +x /srv/program; /srv/program").strip() == "undisturbed"
    box.api.remove_all()


NSS_SERVER = """if True:
    import socket, ssl, subprocess, time
    subprocess.run("./certutil -N -d . --empty-password", shell=True, check=True)
    new = "./certutil -S -d . -n own -s CN=own -x -t u,u,u -k ec -q nistp256 -z nss.py >&2"
    subprocess.run(new, shell=True, check=True)
    server = ["./selfserv", "-d.", "-eown", "-p8443", "-u", "-Vtls1.2:tls1.2"]
    subprocess.Popen(server, stdout=2)
    while (plain := socket.socket()).connect_ex(("127.0.0.1", 8443)):
        time.sleep(0.2)
    with ssl._create_unverified_context().wrap_socket(plain) as connection:
        assert connection.session.has_ticket
    print("{}", flush=True)
    input()"""


def test_keys_out_of_reach_stop_a_fork_and_lookalikes_are_not_written(with_runtimes, built):
    if not shutil.which("selfserv"):
        pytest.skip("libnss3-tools is not installed")
    folder = built.with_name("out_of_reach")
    folder.mkdir()
    for file in (shutil.which("selfserv"), shutil.which("certutil"), built / "sqlite_static"):
        shutil.copy(file, folder)
    # The linker warns of what a static program cannot look up.
    build(folder, "openssl_static", "openssl_user.c", "-static", *STATIC_OPENSSL)
    (folder / "nss.py").write_text(NSS_SERVER)
    idle = {"idle": "./sqlite_static idle"}
    programs = idle | {"openssl": "./openssl_static", "nss": "python3 nss.py"}
    box = start_all(with_runtimes.api(), folder, programs)
    [twin] = box.fork(identity="replay")
    assert ask_all(twin, idle)["idle"]["chosen_lookalikes"] == "0 1 1"
    named = named_in(twin)
    assert named["sqlite_static"] == UNSEEN
    assert named["openssl_static"] == f"it has OpenSSL inside; {UNSEEN}"
    assert "NSS's keys for TLS tickets cannot be reached" in named["selfserv"]
    assert "openssl_static" in with_runtimes.fails(2, "fork", box.id)
    box.api.remove_all()


def copy_from_conda_forge(folder, name, *packages):
    if not shutil.which("micromamba"):
        pytest.skip("Debian lacks these versions, and micromamba is not installed")
    prefix = TOOLS / f"{name}-c-libraries"
    if not prefix.exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--channel=conda-forge", "--no-deps"]
        subprocess.run([*create, "--prefix", prefix, *packages], check=True)
    (folder / name).mkdir()
    for library in prefix.glob("lib/*.so*"):
        shutil.copy(library, folder / name, follow_symlinks=False)


def test_other_versions_and_musl_are_renewed_too(with_runtimes, tmp_path):
    copy_from_conda_forge(tmp_path, "old", "libsqlite=3.39")
    for_gnutls = ["nettle", "gmp", "libtasn1", "libidn2", "libunistring", "p11-kit", "libffi"]
    newest = ["openssl=4", "gnutls=3.8", "nss>=3.118", "libgcrypt-lib>=1.12", "libsqlite>=3.54"]
    copy_from_conda_forge(tmp_path, "new", *newest, "nspr", "libgpg-error", *for_gnutls)
    build(tmp_path / "new", "openssl_4", "openssl_user.c", *tmp_path.glob("new/lib[sc]*.so.4"))
    build(tmp_path / "old", "sqlite_old", "sqlite_user.c", "-lsqlite3")
    build(tmp_path / "new", "gcrypt_pool", "gcrypt_pool.c", "-rdynamic")
    build(tmp_path, "seeds", "seeds.c", compiler=["musl-gcc"])
    shutil.copy("/lib/ld-musl-x86_64.so.1", tmp_path / "musl")
    programs = {name: f"env LD_LIBRARY_PATH=/srv/new {PROBES[name]}" for name in PROBES} | {
        "openssl_4": "new/openssl_4",
        "gcrypt_pool": "new/gcrypt_pool",
        "sqlite_old": "old/sqlite_old",
        "seeds": "./musl --preload /usr/lib/unclone/preload.so ./seeds $(date +%s)",
    }
    answers = answers_in_copies(start_all(with_runtimes.api(), tmp_path, programs), programs)
    assert answers["named"] == {}
    for program in programs:
        check_renewal(answers, program)
        check_control(answers, program)
