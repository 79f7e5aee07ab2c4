"""The Python and TypeScript clients, as a user installs them, and the examples that use them."""

import asyncio
import base64
import contextlib
import dataclasses
import inspect
import io
import json
import logging
import math
import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import time
import traceback
import warnings
from pathlib import Path

import anyio
import httpx
import pytest
import unclone as package
from back_end import SLOWNESS
from faulty_proxy import FaultyProxy
from harness import PROGRAM, ROOT, eventually
from mock_daemon import OPERATIONS, MockDaemon, page, record
from test_audit_driver import Fake
from test_everyday import HOG
from trees import describe_tree, make_tree
from unclone import AsyncUnclone, Exit, Secret, Unclone, records

from api import SPEC

NODE_TOOLS = ROOT / "build" / "tools" / "node_modules"
TOKEN = "t0ken-5f2c9a71d3e8b640"
# It is built only if the archive has arrived.
RECIPE = """
name = "sent"
memory = "128MiB"
copy = { sent = "/srv/" }
ready = "test -s /srv/sent"
"""
# It answers each connection when that has ended, so a tunnel must end one way at a time.
REVERSER = """
import socket
server = socket.create_server(("127.0.0.1", 7000))
print(flush=True)
while peer := server.accept()[0]:
    peer.sendall(peer.makefile("rb").read()[::-1])
    peer.close()
"""
PROMISED = """
from unclone import Unclone
token, source = "t0ken-5f2c9a71d3e8b640", "print(len(open('/run/secrets/token').read()))"

with Unclone().sandboxes.create(template="base", ttl_seconds=3600, secrets={"token": token}) as sb:
    sb.filesystem.write("/tmp/job.py", source)
    print(sb.exec("python3 /tmp/job.py").stdout)
    mark = sb.checkpoint()
    children = sb.fork(count=8, identity="replay")
    sb.rollback(mark)
    sb.park()
    sb.resume()
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def environment(unclone):
    """What a user has: the program on PATH, a home, and no daemon yet."""
    (unclone.home / "config.toml").write_text('listen = "0"\n')
    programs = unclone.home.parent / "bin"
    programs.mkdir()
    (programs / "unclone").symlink_to(PROGRAM)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("UNCLONE_")]:
            patch.delenv(name)
        for name, value in (unclone.env | {"NO_PROXY": "*", "no_proxy": "*"}).items():
            patch.setenv(name, value)
        patch.setenv("PATH", str(programs), prepend=os.pathsep)
        yield


def pip_install(source, site):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    run(sys.executable, "-m", "pip", "install", *offline, "-t", site, source)
    assert (site / "unclone" / "py.typed").exists()
    return lambda *command: run(
        sys.executable, *command, env=os.environ | {"PYTHONPATH": str(site)}
    )


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs a program with the package as pip installs it."""
    return pip_install(ROOT / "clients/python", tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's project, into which npm has built and installed the package, and then compiled."""
    source, project = tmp_path_factory.mktemp("package"), tmp_path_factory.mktemp("project")
    built = shutil.ignore_patterns("node_modules", "dist")
    shutil.copytree(ROOT / "clients/typescript", source, dirs_exist_ok=True, ignore=built)
    (source / "node_modules").symlink_to(NODE_TOOLS)  # Or it would fetch a compiler.
    (project / "package.json").write_text("{}")
    run("npm", "install", "--offline", "--no-audit", "--install-links", source, cwd=project)
    shutil.copy(ROOT / "examples/web_app.mts", project)
    for program in ("client.mts", "every_method.mjs", "copy_folder.mjs"):
        shutil.copy(ROOT / "tests/blackbox/programs" / program, project)
    options = ["--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"]
    options += ["--typeRoots", NODE_TOOLS / "@types", "--types", "node"]
    run(NODE_TOOLS / ".bin/tsc", *options, "web_app.mts", "client.mts", cwd=project)
    return project


@pytest.fixture(scope="module")
def client():
    with Unclone() as client:
        yield client


@pytest.fixture(scope="module")
def sandbox(client):
    options = {"name": "shared", "labels": {"use": "shared"}, "secrets": {"token": TOKEN}}
    with client.sandboxes.create(**options) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def proxy(unclone):
    with FaultyProxy(unclone.home) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    """Another platform, for its driver."""
    fake = Fake(tmp_path_factory.mktemp("platform"))
    fake.arguments("ask() { printf 'getrandom=%s\\tboot_id=same\\n' $$; }")
    return fake


@pytest.fixture(scope="module")
def tar():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as files:
        files.add(ROOT / "examples/nonces.c", "sent")
    return archive.getvalue()


def url_of(unclone):
    return [line["url"] for line in unclone.log() if line["message"] == "serving"][-1]


def visit(url, **options):
    """On loopback, as not every resolver knows the subdomains of localhost."""
    url = httpx.URL(url)
    return httpx.get(
        url.copy_with(host="127.0.0.1"),
        headers={"Host": url.netloc.decode()},
        timeout=60 * SLOWNESS,
        **options,
    )


def test_the_manuals_example_starts_a_daemon_and_runs_as_written(unclone, python, client):
    assert PROMISED[PROMISED.index("with ") :] in (ROOT / "docs/reference/clients.md").read_text()
    unclone("shutdown")
    assert python("-c", PROMISED).strip() == str(len(TOKEN))
    children = [one for one in client.sandboxes.list() if one.info.forked_from]
    assert [(one.info.identity, one.info.secrets) for one in children] == [("replay", [])] * 8
    with pytest.raises(package.NotFoundError):
        client.sandboxes.get(children[0].info.forked_from)
    for child in children:
        child.remove()


def test_the_python_package_installs_from_a_git_url(tmp_path):
    repository, site = tmp_path / "repository", tmp_path / "site"
    shutil.copytree(ROOT / "clients/python", repository / "clients/python")
    author = ["-c", "user.name=t", "-c", "user.email=t@invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "Add"]):
        run("git", *step, cwd=repository)
    python = pip_install(f"git+{repository.as_uri()}#subdirectory=clients/python", site)
    assert python("-c", "import unclone; print(unclone.__file__)").startswith(str(site))


def test_none_is_no_limit(client, unclone):
    with client.sandboxes.create(ttl_seconds=3600) as box:
        mark = box.checkpoint(max_live=None, max_restores=None)
        assert mark.policy == records.Policy(None, None, True)
        client.sandboxes.create(snapshot=mark).remove()
        assert box.checkpoint().policy.max_live == 1
        limited = client.snapshots.set_limits(mark, max_live=3, ttl_seconds=None)
        assert (limited.policy, limited.expires_at) == (records.Policy(3, None, True), None)
        assert (
            unclone.json("checkpoint", box.id, "--max-live", "none")["policy"]["max_live"] is None
        )
        with box.fork()[0] as heir, box.fork(ttl_seconds=None)[0] as lasting:
            assert (heir.info.expires_at is None, lasting.info.expires_at) == (False, None)
        said = box.exec("echo hi | tee /tmp/f", max_output=None, timeout_seconds=None).stdout
        assert said.encode() == box.filesystem.read("/tmp/f", max_bytes=None) == b"hi\n"
        added = records.ChangedFile("added", "/tmp/f", "file", 3)
        assert box.diff(mark, path="/tmp") == records.Diff(mark.id, False, [added])
    assert mark.id in [result.id for result in client.snapshots.verify_all() if result.ok]


def test_a_download_holds_its_file(sandbox):
    sandbox.exec("cd /tmp; head -c 4M /dev/zero >held; yes | head -c 4M >next", check=True)
    pieces = sandbox.filesystem.download("/tmp/held")
    first = next(pieces)
    sandbox.filesystem.move("/tmp/next", "/tmp/held")
    assert set(first + b"".join(pieces)) == {0}


def test_records_and_errors_follow_the_schema():
    schemas = SPEC["components"]["schemas"]
    same = ["Ancestor", "Snapshot", "Template", "Exit", "File", "Port", "Event", "Volume"]
    same += ["Sample", "Capacity", "Key", "Node"]
    names = {"SandboxInfo": "Sandbox", "ProcessInfo": "Process", "Change": "ChangeLine"}
    for kind, name in (names | {name: name for name in same}).items():
        for field in dataclasses.fields(getattr(records, kind)):
            assert field.name in schemas[name]["properties"]
            assert (field.default is None) != (field.name in schemas[name]["required"]), field
    for code in schemas["Problem"]["properties"]["code"]["enum"]:
        error = pickle.loads(pickle.dumps(package.UncloneError.of(code, "why")))
        assert (type(error).code, str(error)) == (code, "why")
        assert getattr(package, type(error).__name__) is type(error)
    assert package.UncloneError.of("newer", "why").code == "newer"


def test_commands_stream_their_output_and_take_input(sandbox):
    heard = []

    def hear(text):
        heard.append(text)
        sandbox.filesystem.write("/tmp/heard", "")  # The command waits for this.

    script = r"printf 'a\303'; until [ -e /tmp/heard ]; do sleep .1; done; printf '\251'"
    result = sandbox.exec(f"{script}; echo $A $PWD >&2; exit 3", on_stdout=hear, env={"A": "b"})
    assert heard == ["a", "é"]
    assert (result.status, result.stdout, result.stderr) == (3, "aé", "b /root\n")
    assert not result.truncated
    short = sandbox.exec(("echo", "a b", "$c"), max_output=5)
    assert (short.stdout, short.truncated) == ("a b $", True)
    with pytest.raises(package.ExitError, match="timed out") as caught:
        sandbox.exec("sleep 600", timeout_seconds=0.1, check=True)
    assert caught.value.result.signal == 9

    cat = sandbox.start("cat", stdin=True)
    cat.write(b"\xff")
    cat.write("z", close=True)
    assert cat.wait().stdout_bytes == b"\xffz"
    assert next(cat.output(stdout_offset=1)).data == b"z"
    shell = sandbox.start("read x; stty size; exec sleep 600", terminal={"rows": 5})
    shell.resize(7, 33)
    shell.write("\n")
    output = shell.output()
    seen = b""
    while b"7 33" not in seen:
        seen += next(output).data
    [listed] = [one for one in sandbox.processes() if one.id == shell.id]
    listed.signal("KILL")
    assert list(output)[-1] == Exit(137, 9, False)


def test_files(sandbox):
    files, data, name = sandbox.filesystem, os.urandom(200_000), "/srv/a b/é&?#+%.bin"
    files.write(name, iter([data[:10], data[10:]]), mode=0o600)
    assert files.read(name) == data
    assert b"".join(files.download(name, offset=5)) == data[5:]
    with pytest.raises(package.TooLargeError):
        files.read(name, max_bytes=len(data) - 1)
    with pytest.raises(package.ForbiddenError):
        files.read(name, user="user")

    def failing():
        yield b"half"
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        files.write(name, failing())
    assert (files.stat(name).size, files.stat(name).mode) == (len(data), "0600")

    files.mkdir("/srv/many")
    with contextlib.closing(files.watch("/srv/many")) as changes:
        assert next(changes).type == "start"
        files.link("/srv/many/a\u2028", "/etc")
        assert next(changes).path.endswith("a\u2028")
    files.move("/srv/many/a\u2028", "/srv/many/link")
    sandbox.exec("cd /srv/many; touch $(seq 1000)", check=True)
    listed = files.list("/srv/many")
    assert (len(listed), listed[-1].target) == (1001, "/etc")
    files.remove("/srv/many", recursive=True)
    with pytest.raises(package.NotFoundError) as caught:
        files.stat("/srv/many")
    assert (caught.value.status, caught.value.code) == (404, "not_found")


async def call_every_method(value, visited):
    """Of a client, blocking or not, and of its parts and what they return."""
    value = value[0] if isinstance(value, list) and value else value
    if not re.match(r"unclone\._a?sync", type(value).__module__) or type(value) in visited:
        return
    visited.add(type(value))
    for name, member in inspect.getmembers(value):
        if name.startswith("_") or name.endswith("close"):
            continue
        outcome = member
        try:
            if inspect.ismethod(member):
                parameters = inspect.signature(member).parameters.values()
                needed = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_KEYWORD]
                outcome = member(*["1"] * len(needed))
            if inspect.isgenerator(outcome):
                next(outcome, None)
            elif inspect.isasyncgen(outcome):
                await anext(outcome, None)
            elif inspect.isawaitable(outcome):
                outcome = await outcome
        except (package.UncloneError, FileNotFoundError) as error:
            # The mock's streams are empty, but what it answers must be understood.
            if "that was expected" in str(error):
                raise
        await call_every_method(outcome, visited)


@pytest.mark.parametrize("kind", [Unclone, AsyncUnclone, "TypeScript"])
def test_every_route_has_a_method(kind, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with MockDaemon() as mock:
        if kind == "TypeScript":
            program = request.getfixturevalue("project") / "every_method.mjs"
            run("node", program, env=os.environ | mock.env)
        else:
            asyncio.run(call_every_method(kind(mock.url, retries=0), set()))
    assert set(OPERATIONS) - mock.reached == set()


@pytest.fixture(params=["blocking", "async", "TypeScript"])
def copy_folder(request):
    """Takes a sandbox, "upload" or "download", and two paths. Returns the errors and warnings."""

    async def with_async(box, method, *paths, **options):
        async with AsyncUnclone() as client:
            await getattr((await client.sandboxes.get(box)).filesystem, method)(*paths, **options)

    def in_python(box, way, *paths, **options):
        with warnings.catch_warnings(record=True) as said, Unclone() as client:
            warnings.simplefilter("always", package.UncloneWarning)
            try:
                if request.param == "async":
                    asyncio.run(with_async(box, f"{way}_folder", *paths, **options))
                else:
                    files = client.sandboxes.get(box).filesystem
                    getattr(files, f"{way}_folder")(*paths, **options)
            except (package.UncloneError, OSError) as error:
                return repr(error)
        return "".join(str(one.message) for one in said)

    def in_node(box, way, *paths, outside_links=False, **options):
        program = request.getfixturevalue("project") / "copy_folder.mjs"
        options = json.dumps(options | {"outsideLinks": outside_links})
        command = ["node", program, box, f"{way}Folder", *paths, options]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    return in_node if request.param == "TypeScript" else in_python


def test_a_folder_comes_back_as_it_went_in(sandbox, copy_folder, tmp_path):
    tree, there = make_tree(tmp_path / "tree"), f"/tmp/{tmp_path.name}"
    assert copy_folder("shared", "upload", tree, there) == ""
    assert copy_folder("shared", "download", there, tmp_path / "new/back") == ""
    assert describe_tree(tmp_path / "new/back") == describe_tree(tree)
    assert (
        copy_folder("shared", "upload", tree / "closed", f"{there}/shared/own", user="user") == ""
    )
    assert sandbox.filesystem.stat(f"{there}/shared/own/note").mode == "0400"
    assert "Not a directory" in copy_folder("shared", "download", f"{there}/tool", tmp_path / "no")
    assert not (tmp_path / "no").exists()


@pytest.fixture
def hostile(monkeypatch):
    """Takes the entries that the guest is to list in /top. In a folder it lists `inner`."""

    def entry(**fields):
        return record("File", **{"name": "x", "mode": "6777"} | fields)

    def lists(*entries, inner=({},)):
        mock.answers["listFiles"] = lambda query: page(
            *(entry(**one) for one in (entries if query["path"] in ("/top", "/top/.") else inner))
        )

    with MockDaemon(statFile=lambda _: entry(type="directory"), readFile=lambda _: b"evil") as mock:
        monkeypatch.setenv("UNCLONE_URL", mock.url)
        yield lists


def check_confined(download, hostile, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    link = {"type": "link", "target": str(outside)}
    names = [{"name": name} for name in ("", "../outside/x", f"{outside}/x", "x\0")]
    names += [
        {"name": "..", "type": "directory"},
        {"name_base64": base64.b64encode(b"../x").decode()},
    ]
    for name in names:
        hostile(name)
        assert "no file can have" in download(tmp_path / "top")
    hostile(link, {"type": "directory"})
    assert re.search("exists|EEXIST", download(tmp_path / "top"))
    hostile(link | {"target": f"{outside}/x"}, {})
    assert download(tmp_path / "top") == ""
    assert describe_tree(tmp_path / "top")["x"] == ("-rwxrwxrwx", b"evil")
    assert (tmp_path / "top").stat().st_mode & 0o077 == 0
    assert sorted(tmp_path.rglob("*")) == [outside, tmp_path / "top", tmp_path / "top/x"]
    hostile({"name": "d", "type": "directory"}, inner=[{"name": "d", "type": "directory"}])
    assert "256 deep" in download(tmp_path / "top")


def test_a_hostile_listing_leads_no_write_outside_the_folder(copy_folder, hostile, tmp_path):
    def download(to):
        return copy_folder("1", "download", "/top", to, outside_links=True)

    check_confined(download, hostile, tmp_path)


def test_a_hostile_listing_leads_no_write_of_cp_outside_the_folder(hostile, tmp_path):
    def download(to):
        to.mkdir(0o700, exist_ok=True)
        command = ["unclone", "cp", "1:/top/.", to]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    check_confined(download, hostile, tmp_path)


def test_a_link_that_may_lead_outside_is_left_out(copy_folder, hostile, tmp_path):
    kept = {"up": "..", "beside": "../x", "down": "./a//b"}
    others = {"absolute": "/etc", "far": "../..", "through": "up/.."}
    links = [{"name": n, "type": "link", "target": to} for n, to in (kept | others).items()]
    hostile({"name": "d", "type": "directory"}, {"type": "other"}, inner=links)
    said = copy_folder("1", "download", "/top", tmp_path)
    assert re.findall(r"left out ./top/([\w/]+)", said) == [*(f"d/{name}" for name in others), "x"]
    assert {link.name: os.readlink(link) for link in (tmp_path / "d").iterdir()} == kept


def test_a_name_finds_a_sandbox_whose_use_and_lack_of_memory_are_told(client, sandbox):
    found = client.sandboxes.get("shared")
    assert (found.id, found.name) == (sandbox.id, "shared")
    found.stats()
    with pytest.raises(package.ExitError, match="ran out of memory") as caught:
        found.exec(HOG, check=True)
    assert (caught.value.result.status, caught.value.result.out_of_memory) == (137, True)
    [sample] = eventually(lambda: found.stats(last=1), "a sample")
    assert 0 < sample.memory_used_bytes < sample.memory_total_bytes


def test_a_tunnel_carries_bytes_and_ends_one_way_at_a_time(unclone, sandbox):
    async def through_tcp():
        async with AsyncUnclone(url_of(unclone), unclone("key", "create")) as far:
            box = await far.sandboxes.get("shared")
            async with await box.ports.connect(7000) as tunnel:
                await tunnel.write("ab")
                tunnel.end()
                return await tunnel.read(), await tunnel.read()

    server = sandbox.start(["python3", "-Sc", REVERSER])
    next(server.output())
    data = os.urandom(200_000)
    with sandbox.ports.connect(7000) as tunnel:
        tunnel.write(data)
        tunnel.end()
        assert b"".join(iter(tunnel.read, b"")) == data[::-1]
    assert asyncio.run(through_tcp()) == (b"ba", b"")
    server.signal()
    with pytest.raises(package.GuestFailedError):
        sandbox.ports.connect(7001)
    sandbox.ports.set(7000, wake=True)
    sandbox.ports.reset(7000)
    assert 7000 not in [rule.port for rule in sandbox.ports.list()]


def test_the_owner_makes_keys_and_logins_and_asks_the_daemon(client):
    assert client.daemon.alive() == client.daemon.health()
    assert client.daemon.openapi() == SPEC
    assert "unclone_" in client.daemon.metrics()
    assert client.daemon.capacity().host.cpus > 0
    client.snapshots.gc()
    with pytest.raises(package.ConflictError):
        client.nodes.list()
    with pytest.raises(package.NotFoundError):
        client.daemon.audit(template="missing")

    url, key = client.daemon.listener().url, client.keys.create(tenant="ada")
    assert dataclasses.replace(key, key=None) in client.keys.list()
    link = Unclone(url, key.key).logins.create()
    login = Unclone(url).logins.redeem(code := link.url.partition("#login=")[2])
    assert not any(hidden in repr([key, link, login]) for hidden in (key.key, code, login.token))
    browser = Unclone(url, login.token)
    assert browser.daemon.capacity().tenant == "ada"
    browser.logins.logout()
    client.keys.remove(key.id)
    for gone in (login.token, key.key):
        with pytest.raises(package.UnauthenticatedError):
            Unclone(url, gone).daemon.capacity()


@pytest.mark.slow
def test_the_daemon_runs_an_audit(client):
    log = []
    report = client.daemon.audit(clones=2, on_log=log.append)
    assert (report.clones, bool(log)) == (2, True)
    assert "boot_id" in report.modes["unclone"].judged("unique")


def test_credentials_are_set_granted_and_revoked(client):
    made = client.credentials.set("models", TOKEN, hosts=["api.test"], env="KEY")
    assert client.credentials.list() == [made] == [client.credentials.get("models")]
    with client.sandboxes.create(credentials=["models"]) as box:
        assert box.exec("echo $KEY").stdout == f"{made.placeholder}\n"
        box.grant("models", budget=5)
        [child] = box.fork(child_credentials=[[{"name": "models", "value": "its-own-value"}]])
        box.revoke("models")
        uses = [*box.credentials(), *child.credentials()]
        assert [(x.granted, x.own_value, x.budget) for x in uses] == [
            (False, False, None),
            (True, True, 5),
        ]
        child.remove()
    client.credentials.remove("models")
    assert client.credentials.list() == []


def test_secrets_policies_and_scans(client):
    key = "ghp_" + "Zq3Rt8Lm1Xc7Vb2Nk9Hs4Wd6Fy0Pj5Ga8Ue2"
    secrets = {"raw": b"\xff\x00" + os.urandom(16), "own": Secret(TOKEN, owner="user", mode=0o440)}
    with client.sandboxes.create(secrets=secrets, network={"egress": "off"}) as box:
        assert box.filesystem.read("/run/secrets/raw") == secrets["raw"]
        assert box.filesystem.stat("/run/secrets/own").mode == "0440"
        assert box.exec("echo $T", secret_env={"T": "own"}).stdout == f"{TOKEN}\n"
        box.withdraw_secret("raw")
        box.set_secret("new", Secret(generate=16))
        with pytest.raises(package.InvalidRequestError):
            box.withdraw_secret("..")
        assert sorted(box.refresh().secrets) == ["new", "own"]

        box.filesystem.write("/tmp/kept", f"{TOKEN} {key}\n")
        mark = box.checkpoint(max_live=2, max_restores=1, ttl_seconds=None)
        assert (mark.policy, mark.expires_at) == (records.Policy(2, 1, True), None)
        assert {held.name for held in mark.secrets} == {"own"}
        with pytest.raises(package.PolicyRefusedError, match="hold a secret"):
            client.sandboxes.create(snapshot=mark)
        with client.sandboxes.create(snapshot=mark, allow_secrets=True) as copy:
            assert (copy.info.carried_secrets, copy.info.lineage[0].id) == (["own"], mark.id)
        with pytest.raises(package.PolicyRefusedError, match="max_restores"):
            client.sandboxes.create(snapshot=mark, allow_secrets=True)

        inherited = {"own": Secret(inherit=True)}
        [child] = box.fork(secrets=inherited, children=[{"n": "1"}], allow_secrets=True)
        with child:
            assert child.exec("cat /run/secrets/n /run/secrets/own").stdout == f"1{TOKEN}"
    report = client.scan(mark)
    assert all(one.where.startswith("in ") for one in report.findings)
    assert (report.clean, {one.kind for one in report.findings}) == (False, {"github-token"})
    assert client.snapshots.get(mark.id).restores == 1
    assert client.snapshots.verify(mark).ok
    client.snapshots.remove(mark)
    assert mark.id not in [one.id for one in client.snapshots.list() if one.stored]
    assert any(e.snapshot == mark.id and not e.ok for e in client.events(follow=False))


def test_ports_lists_and_templates(client, sandbox):
    def status(url):
        return visit(url).status_code

    assert status(sandbox.ports.url(9)) == 401
    assert status(sandbox.ports.expose(9)) == 502  # Let in, and nothing listens.
    assert [(port.port, port.public) for port in sandbox.ports.list()] == [(9, True)]
    sandbox.ports.set(9)
    assert status(sandbox.ports.url(9)) == 401
    link = sandbox.ports.login(9).url
    assert "set-cookie" in visit(link).headers
    sandbox.ports.logout(9)
    assert status(link) == 401
    with pytest.raises(package.InvalidRequestError):
        client.sandboxes.create(public_port=70000, labels={"use": "none"})
    assert client.sandboxes.list(labels={"use": "none"}) == []
    assert [one.id for one in client.sandboxes.list(labels={"use": "shared"})] == [sandbox.id]

    sandbox.set_ttl(3600, on_expiry="park")
    assert sandbox.info.expires_at > sandbox.info.created_at
    sandbox.set_network(egress="off")
    assert sandbox.info.network.egress == "off"
    assert [one.name for one in client.templates.list()] == ["base"]
    assert client.templates.set_pool("base", 0).pool.size == 0
    with pytest.raises(package.InvalidRequestError, match="colour"):
        client.templates.build('name = "x"\ncolour = 1')


def test_only_what_is_safe_to_repeat_is_repeated(client, sandbox, proxy):
    far = Unclone(proxy.url, retries=2)
    with proxy.injecting("lose,gateway", [f"GET {sandbox.id}"] * 3):
        box = far.sandboxes.get(sandbox.id)
    lost = pytest.raises(package.ConnectionLostError)
    with proxy.injecting("lose,lose,lose", ["GET logs"] * 3), lost:
        box.logs()
    with proxy.injecting("cut", ["GET files"] * 2):
        assert box.filesystem.read("/bin/cat") == sandbox.filesystem.read("/bin/cat")

    labels = {"use": "once"}
    with proxy.injecting("lose,gateway", ["POST sandboxes"] * 3):
        made = far.sandboxes.create(labels=labels)
    assert [one.id for one in client.sandboxes.list(labels=labels)] == [made.id]
    with proxy.injecting("lose", ["POST fork"]), pytest.raises(package.ConnectionLostError):
        made.fork()
    assert len([one.remove() for one in client.sandboxes.list(labels=labels)]) == 2

    for fault in ("lose", "gateway"):
        with proxy.injecting(fault, ["POST exec"]), pytest.raises(package.ConnectionLostError):
            box.exec(f"echo {fault} >>/tmp/ran")
    start = time.monotonic()
    with proxy.injecting("busy", ["POST exec"] * 2):
        box.exec("echo busy >>/tmp/ran")
    assert time.monotonic() - start >= 1
    with proxy.injecting("full", ["POST exec"]), pytest.raises(package.OverQuotaError) as caught:
        box.exec("echo full >>/tmp/ran")
    assert caught.value.retry_after == 3600
    with proxy.injecting("cut", ["POST exec", "GET output"]):
        result = box.exec(
            "echo cut | tee -a /tmp/ran; until [ -e /tmp/go ]; do sleep .1; done; echo rest",
            on_stdout=lambda _: sandbox.filesystem.write("/tmp/go", ""),
        )
    assert (result.stdout, result.truncated) == ("cut\nrest\n", False)
    assert box.filesystem.read_text("/tmp/ran").split() == ["lose", "gateway", "busy", "cut"]

    cat = box.start("cat", stdin=True)
    refused = pytest.raises(package.BusyError)
    with proxy.injecting(",busy", ["GET processes", "POST stdin"]), refused:
        cat.write("a part of this may have arrived")
    with proxy.injecting("busy", ["PUT files"]), pytest.raises(package.BusyError):
        box.filesystem.write("/tmp/spent", iter([b"this cannot be read twice"]))


@pytest.mark.parametrize("faults", ["lose+quit", "lose,full", "+quit"])
def test_a_create_that_may_have_happened_says_so_and_gives_its_key(unclone, client, faults):
    labels = {"use": "lost"}
    with FaultyProxy(unclone.home) as doomed:
        doomed.faults = faults.split(",")
        with pytest.raises(package.ConnectionLostError) as caught:
            Unclone(doomed.url, retries=1).sandboxes.create(labels=labels, public_port=80)
    [made] = client.sandboxes.list(labels=labels)
    key = caught.value.idempotency_key
    with client.sandboxes.create(labels=labels, idempotency_key=key) as again:
        assert again.id == made.id


def test_an_upload_whose_source_is_unreachable_leaves_the_old_file(sandbox):
    def download():
        yield b"half"
        raise package.UnreachableError

    sandbox.filesystem.write("/tmp/old", "old")
    with pytest.raises(package.ConnectionLostError, match="source"):
        sandbox.filesystem.write("/tmp/old", download())
    assert sandbox.filesystem.read_text("/tmp/old") == "old"


def test_a_silent_command_outlasts_any_gateway_that_lets_it_attach(sandbox, proxy):
    box = Unclone(proxy.url, retries=1).sandboxes.get(sandbox.id)
    sleeper = box.start("sleep 600")
    # The second break would be the last, if the first still counted.
    lost = pytest.raises(package.ConnectionLostError)
    with proxy.injecting("drop,idle,drop", ["GET output"] * 3), lost:
        sleeper.wait()
    sleeper.signal("KILL")


def test_a_stream_has_tcp_keepalive(unclone, sandbox):
    key = unclone("key", "create")
    port = f":{httpx.URL(url_of(unclone)).port:04X}"

    def probed():
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        return {row[1] for row in rows if row[2].endswith(port) and row[5].startswith("02:")}

    async def main():
        async with AsyncUnclone(url_of(unclone), key) as far:
            await far.sandboxes.get(sandbox.id)
            return probed()

    before = probed()
    assert asyncio.run(main()) - before
    with Unclone(url_of(unclone), key) as far, contextlib.closing(far.events()) as events:
        next(events)
        assert probed() - before


def test_a_handle_leaves_alone_the_command_that_got_its_id_after_a_rollback(client):
    with client.sandboxes.create() as box:
        kept = box.start(["cat", "-", *["/dev/null"] * 100], stdin=True)  # It is listed in part.
        mark = box.checkpoint(copyable=False)
        undone = box.start("cat", terminal={})
        seen_elsewhere = client.sandboxes.get(box.id).processes()[-1]
        for old, command in ((undone, "cat"), (seen_elsewhere, "cat -")):
            box.rollback(mark)
            new = box.start(command, terminal={})
            assert new.id == old.id
            for method, *arguments in (["signal"], ["write", "x"], ["resize", 1, 1], ["wait"]):
                with pytest.raises(package.NotFoundError):
                    getattr(old, method)(*arguments)
            new.write("\4")
            assert new.wait().status == 0
        kept.write("on", close=True)
        assert kept.wait().stdout == "on"
    client.snapshots.remove(mark)


def test_bad_settings_arguments_and_answers_raise_the_clients_own_errors(
    client, sandbox, proxy, monkeypatch, tmp_path
):
    closed = Unclone()
    closed.close()
    monkeypatch.setenv("UNCLONE_CA_CERT", str(tmp_path / "missing"))
    for url in ("h:80a", "http://[::1", "h:65536", "a..b", "https://127.0.0.1"):
        with pytest.raises(package.InvalidRequestError):
            Unclone(url)
    for failure in (
        lambda: Unclone(timeout=-1),
        closed.templates.list,
        lambda: client.sandboxes.get("\ud800"),
        lambda: client.sandboxes.create(idempotency_key="a\nb"),
        lambda: client.scan("\0"),
        lambda: sandbox.filesystem.stat("\ud800"),
        lambda: sandbox.filesystem.write("/tmp/never", "\ud800"),
    ):
        with pytest.raises(package.InvalidRequestError):
            failure()
    (tmp_path / "file").touch()
    with pytest.raises(package.UnreachableError):
        Unclone(home=tmp_path / "file" / ("deep" * 30))
    far = Unclone(proxy.url, timeout=math.inf)
    for failure in (far.templates.list, lambda: far.sandboxes.get(sandbox.id)):
        proxy.faults = ["foreign"]
        with pytest.raises(package.UncloneError, match="that was expected"):
            failure()


def test_no_secret_or_key_is_in_a_repr_an_error_or_the_log(unclone, sandbox, proxy, caplog):
    caplog.set_level(logging.DEBUG)
    key = unclone("key", "create")
    tenant = Unclone(url_of(unclone), key)
    box = tenant.sandboxes.get(sandbox.id)
    link, result = box.ports.login(80), box.exec("cat /run/secrets/token")
    assert result.stdout == TOKEN
    shown = [repr(one) for one in (tenant, box, vars(box), link, result, Secret(TOKEN))]
    proxy.faults = ["lose"]
    for failure in (
        lambda: box.exec("cat /run/secrets/token >&2; false", check=True),
        lambda: box.set_secret("bad name", TOKEN),
        lambda: box.set_secret("broken", TOKEN + "\ud800"),
        lambda: box.set_secret("odd", bytearray(TOKEN.encode())),
        lambda: Unclone(proxy.url, key, retries=0).sandboxes.get(box.id),
        lambda: Unclone(url_of(unclone), f"{key}x").sandboxes.list(),
        lambda: Unclone(url_of(unclone), f"{key}\nX: y"),
        lambda: Unclone(f"http://me:{key}@127.0.0.1"),
    ):
        with pytest.raises(package.UncloneError) as caught:
            failure()
        shown += [repr(caught.value), repr(vars(caught.value))]
        shown += traceback.format_exception(caught.value)
    assert box.id in caplog.text
    for hidden in (TOKEN, key, box.info.access_token, link.url.rpartition("=")[2]):
        assert hidden not in "".join(shown) + caplog.text


def test_the_daemon_is_found_as_the_command_line_finds_it(unclone, sandbox, monkeypatch, tmp_path):
    def finds():
        with Unclone(retries=0) as client:
            return client.sandboxes.get(sandbox.id).id == sandbox.id

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("UNCLONE_HOME")
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(package.UnreachableError, match="run 'unclone serve'"):
        finds()
    for variable, top, below in (
        ("HOME", tmp_path, ".local/state"),
        ("XDG_STATE_HOME", tmp_path / ("deep" * 30), ""),
    ):
        (top / below).mkdir(parents=True)
        (top / below / "unclone").symlink_to(unclone.home)
        monkeypatch.setenv(variable, str(top))
        assert finds()

    monkeypatch.setenv("UNCLONE_URL", url_of(unclone))
    with pytest.raises(package.UnauthenticatedError):
        finds()
    monkeypatch.setenv("UNCLONE_API_KEY", unclone("key", "create") + "\n")
    assert finds()
    with pytest.raises(package.ProgramError, match="own host"):
        Unclone().scan("base")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("UNCLONE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(package.UnreachableError):
            finds()


def test_async_calls_run_at_once_and_a_cancelled_context_removes_its_sandbox(client, tmp_path):
    async def work(far, made):
        async with await far.sandboxes.create() as box:
            await box.exec("mkfifo /tmp/pipe")
            both = await asyncio.gather(box.exec("cat /tmp/pipe"), box.exec("echo hi >/tmp/pipe"))
            assert both[0].stdout == "hi\n"
            await box.exec("echo; sleep 600", on_stdout=lambda _: made.set_result(box.id))

    async def main():
        async with AsyncUnclone() as far:
            (tmp_path / "memory").write_text("nothing")
            assert await far.scan(tmp_path / "memory") == package.ScanReport(True, [])
            made = asyncio.get_running_loop().create_future()
            task = asyncio.create_task(work(far, made))
            await asyncio.wait([made, task], return_when=asyncio.FIRST_COMPLETED)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            return made.result()

    gone = asyncio.run(main())
    assert gone not in [one.id for one in client.sandboxes.list()]


def test_a_cancelled_scope_of_anyio_leaves_no_sandbox(client, monkeypatch):
    labels = {"use": "cancelled"}

    async def main():
        async with AsyncUnclone() as far:
            with anyio.CancelScope() as scope:
                async with await far.sandboxes.create(labels=labels) as box:
                    scope.cancel()
                    await box.refresh()
            assert scope.cancelled_caught

            async def cancel(*_):
                scope.cancel()
                await anyio.sleep_forever()

            monkeypatch.setattr(type(box.ports), "expose", cancel)
            with anyio.CancelScope() as scope:
                await far.sandboxes.create(labels=labels, public_port=80)
            assert scope.cancelled_caught

    anyio.run(main)
    assert client.sandboxes.list(labels=labels) == []


@pytest.mark.slow
def test_a_build_takes_an_archive_and_tells_its_log(client, tar):
    log = []
    built = client.templates.build(RECIPE, tar=tar, on_log=log.append)
    assert (built.name, built.memory_mib, built.healthy) == ("sent", 128, True)
    assert "baking sent" in "".join(log)
    client.templates.remove("sent")


def test_an_audit_through_a_driver_needs_no_local_daemon(proxy, platform):
    report = Unclone(proxy.url).audit(driver=platform.driver, clones=2)
    assert (report.clones, report.modes["driver"].judged("shared")) == (2, ["boot_id"])
    assert "window" in report.not_measured
    assert platform.left() == []


def test_each_option_of_an_audit_reaches_the_program(client):
    """A local audit boots a guest, so test_audit.py reads the report of the one that it runs."""
    for options, complaint in (
        ({"clones": 1}, "--clones"),
        ({"modes": ["unclone", "nonsense"]}, "nonsense"),
        ({"probes": {"no name": "true"}}, "--probe"),
        ({"template": "missing"}, "missing"),
        ({"all_runtimes": True, "probes": {"go_rand": "true"}}, "already a probe"),
        ({"driver": "true", "driver_timeout_seconds": 0}, "--driver-timeout must be above"),
    ):
        with pytest.raises(package.ProgramError, match=complaint):
            client.audit(**options)


def test_the_typescript_client(unclone, project, proxy, platform, tar):
    unclone("shutdown")
    (project / "sent.tar").write_bytes(tar)
    env = os.environ | {"PROXY": proxy.url, "DRIVER": str(platform.driver), "RECIPE": RECIPE}
    env |= {"REVERSER": REVERSER, "HOG": HOG}
    with FaultyProxy(unclone.home) as one, FaultyProxy(unclone.home) as other:
        output = run(
            "node", "client.mjs", cwd=project, env=env | {"DOOMED": f"{one.url} {other.url}"}
        )
    assert re.search(r"pass [1-9]", output), output


def test_example_best_of_n(python):
    assert python(ROOT / "examples/best_of_n.py").splitlines() == [
        "scores: [1, 4, 3]",
        "best: sort -n -u, with ['1', '2', '9', '10']",
    ]


def test_example_rl_episode(python):
    output = python(ROOT / "examples/rl_episode.py")
    steps = re.findall(r"step (\d): guessed \w+, the die was (\d), total (-?\d)", output)
    assert (len(steps), len({(number, die) for number, die, _ in steps})) == (7, 3)
    assert output.endswith(f"return: {int(steps[0][2]) + 2}\n")


def test_example_web_app(project, client):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", "web_app.mjs"], cwd=project, **pipes) as example:
        apps = dict(example.stdout.readline().split() for _ in range(2))
        pages = [visit(f"{url}/x").text.split(" signs /x: ") for url in apps.values()]
    assert example.returncode == 0
    assert len({part for page in pages for part in page}) == 4, pages
    assert not set(apps) & {one.id for one in client.sandboxes.list()}
