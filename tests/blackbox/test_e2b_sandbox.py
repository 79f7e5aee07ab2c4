"""What E2B's SDKs do inside a sandbox: commands, terminals and files."""

import asyncio
import gzip
import hashlib
import io
import json
import os
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import e2b
import httpx
import pytest
from back_end import SLOWNESS
from e2b_server import node, serving
from harness import eventually

from api import Api

PATIENCE = 60 * SLOWNESS
# More than the agent takes in one call.
LARGE = os.urandom(300_000) + bytes(400_000)


@pytest.fixture(scope="module")
def url(unclone):
    with serving(unclone) as variables:
        yield variables["E2B_SANDBOX_URL"]


@pytest.fixture(scope="module")
def sandbox(url):
    created = e2b.Sandbox.create("base", timeout=3600, request_timeout=PATIENCE)
    yield created
    created.kill()


def token_of(sandbox):
    return sandbox._envd_access_token


@pytest.fixture(scope="module")
def envd(url, sandbox):
    """For requests that no SDK would make."""
    headers = {
        "E2b-Sandbox-Id": sandbox.sandbox_id,
        "E2b-Sandbox-Port": "49983",
        "X-Access-Token": token_of(sandbox),
    }
    with httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False) as client:
        yield client


def envelope(message):
    data = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(data)) + data


def stream(envd, route, body, **headers):
    """The messages of a whole stream."""
    headers["Content-Type"] = "application/connect+json"
    rest, messages = envd.post(route, content=body, headers=headers).content, []
    while rest:
        end = 5 + struct.unpack(">I", rest[1:5])[0]
        messages.append(json.loads(rest[5:end]))
        rest = rest[end:]
    return messages


def pids(sandbox):
    return [process.pid for process in sandbox.commands.list()]


def read_until(handle, text):
    """What a terminal shows, up to `text`."""
    shown = b""
    for _, _, data in handle:
        shown += data
        if text in shown:
            return shown
    raise AssertionError(shown)


def test_a_command_has_its_user_folder_variables_and_status(sandbox):
    script = 'echo "$(whoami) $PWD $WORD"; echo oops >&2'
    done = sandbox.commands.run(script)
    assert (done.stdout, done.stderr, done.exit_code) == ("user /home/user \n", "oops\n", 0)
    with pytest.raises(e2b.CommandExitException) as failure:
        sandbox.commands.run(f"{script}; exit 7", user="root", cwd="/tmp", envs={"WORD": "a 'é'"})
    assert (failure.value.stdout, failure.value.exit_code) == ("root /tmp a 'é'\n", 7)
    with pytest.raises(e2b.AuthenticationException, match="no user 'nemo'"):
        sandbox.commands.run("true", user="nemo")
    with pytest.raises(e2b.InvalidArgumentException, match=r"cwd.*/nowhere"):
        sandbox.commands.run("true", cwd="/nowhere")


def test_a_background_command_is_listed_fed_and_joined_again(sandbox):
    started = sandbox.commands.run("cat", background=True, stdin=True, envs={"A": "b"}, cwd="/tmp")
    [listed] = [process for process in sandbox.commands.list() if process.pid == started.pid]
    assert (listed.args[-1], listed.envs, listed.cwd) == ("cat", {"A": "b"}, "/tmp")
    sandbox.commands.send_stdin(started.pid, "early\n")
    assert next(iter(started))[0] == "early\n"
    started.disconnect()

    again = sandbox.commands.connect(started.pid)
    sandbox.commands.send_stdin(started.pid, "late\n" * 20_000)
    sandbox.commands.close_stdin(started.pid)
    assert again.wait().stdout == "late\n" * 20_000
    assert started.pid not in pids(sandbox)
    with pytest.raises(e2b.NotFoundException):
        sandbox.commands.connect(started.pid)


def test_a_command_ends_at_a_kill_or_at_its_timeout(sandbox):
    killed = sandbox.commands.run("sleep 1000", background=True, timeout=0)
    with pytest.raises(e2b.SandboxException, match="input is closed"):
        sandbox.commands.send_stdin(killed.pid, "nobody asked for this")

    late = sandbox.commands.run("sleep 1000", background=True, timeout=2 * SLOWNESS)
    with pytest.raises(e2b.TimeoutException):
        late.wait()
    eventually(lambda: late.pid not in pids(sandbox), "the command has been ended")

    assert killed.kill()
    with pytest.raises(e2b.CommandExitException) as failure:
        killed.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: killed")
    assert not killed.kill()


def test_a_quiet_stream_is_kept_alive_until_its_time_is_up(envd):
    headers = {"Keepalive-Ping-Interval": "1", "Connect-Timeout-Ms": "2500"}
    first, *between, last = stream(
        envd, "/filesystem.Filesystem/WatchDir", envelope({"path": "/usr"}), **headers
    )
    assert first == {"start": {}}
    assert between in ([{"keepalive": {}}], [{"keepalive": {}}] * 2)
    assert last["error"]["code"] == "deadline_exceeded"


def test_a_terminal_takes_input_and_sizes_and_can_be_joined_again(sandbox):
    terminal = sandbox.pty.create(e2b.PtySize(rows=30, cols=90), timeout=0)
    sandbox.pty.send_stdin(terminal.pid, b"stty size\n")
    read_until(terminal, b"30 90")
    terminal.disconnect()
    again = sandbox.pty.connect(terminal.pid)
    sandbox.pty.resize(terminal.pid, e2b.PtySize(rows=40, cols=120))
    sandbox.pty.send_stdin(terminal.pid, b"stty size\n")
    assert b"30 90" not in read_until(again, b"40 120")
    with pytest.raises(e2b.InvalidArgumentException, match="as pty"):
        sandbox.commands.send_stdin(terminal.pid, "x")
    assert sandbox.pty.kill(terminal.pid)
    eventually(lambda: terminal.pid not in pids(sandbox), "the terminal has ended")


@pytest.mark.parametrize("how", [{}, {"use_octet_stream": True}, {"gzip": True}], ids=str)
def test_a_file_comes_back_as_it_was_written(sandbox, how):
    for data in b"", b"\r\n--\0\xff", LARGE:
        metadata = {"size": str(len(data))}
        written = sandbox.files.write("round/trip é", data, metadata=metadata, **how)
        assert (written.path, written.metadata) == ("/home/user/round/trip é", metadata)
        assert sandbox.files.read("~/round/trip é", "bytes", gzip="gzip" in how) == data
    assert [entry.metadata for entry in sandbox.files.list("round")] == [metadata]
    assert sandbox.files.write("round/trip é", io.BytesIO(b"new"), **how).metadata is None


def test_a_download_is_compressed_only_on_request(sandbox, envd):
    sandbox.files.write("large", LARGE)
    for coding, most in ("gzip", len(LARGE) / 2), ("identity", len(LARGE)):
        got = envd.get("/files?path=large", headers={"Accept-Encoding": coding})
        assert got.content == LARGE
        assert most / 2 < got.num_bytes_downloaded <= most


def test_a_tree_is_written_listed_moved_and_removed(sandbox):
    files = sandbox.files
    names = ["tree/a/%22q%0A \\ ;+.txt", "tree/a/b/deep", "tree/z"]
    written = files.write_files([{"path": name, "data": name} for name in names])
    assert [file.path for file in written] == [f"/home/user/{name}" for name in names]
    assert [files.read(name) for name in names] == names
    assert files.make_dir("tree/empty")
    assert not files.make_dir("tree/empty")
    sandbox.commands.run("ln -s a tree/link")

    def listed(depth):
        return [entry.path.removeprefix("/home/user/tree/") for entry in files.list("tree", depth)]

    assert listed(1) == ["a", "empty", "link", "z"]
    assert listed(9) == ["a", "a/%22q%0A \\ ;+.txt", "a/b", "a/b/deep", "empty", "link", "z"]
    link = files.get_info("tree/link")
    assert (link.type, link.symlink_target) == (e2b.FileType.SYMLINK, "/home/user/tree/a")
    moved = files.rename("tree/z", "tree/new/y")
    assert (moved.name, moved.size, moved.mode, moved.permissions) == ("y", 6, 0o644, "-rw-r--r--")
    assert abs(moved.modified_time.timestamp() - time.time()) < PATIENCE
    assert not files.exists("tree/z")

    files.remove("tree")
    files.remove("tree")
    for call in files.read, files.list, files.get_info, files.watch_dir:
        with pytest.raises(e2b.FileNotFoundException):
            call("tree")
    with pytest.raises(e2b.InvalidArgumentException, match="folder"):
        files.read("/tmp")


def test_a_name_that_a_form_cannot_carry_arrives_in_the_other_ways(sandbox):
    files, names = sandbox.files, ['odd/"q"', "odd/two\nlines\t", "odd/%22q%22"]
    assert [files.write(name, "").path for name in names] == [f"/home/user/{x}" for x in names]
    files.write_files([{"path": name, "data": name} for name in names], use_octet_stream=True)
    assert [files.read(name) for name in names] == names


@pytest.mark.slow
def test_a_templates_user_and_path_are_the_defaults(url, unclone):
    recipe = """
    name = "app"
    memory = "128MiB"
    user = "www-data"
    directory = "/srv/app"
    env = { PATH = "/srv/app/tools:/usr/bin:/bin" }
    """
    unclone("template", "build", unclone.recipe(recipe))
    with e2b.Sandbox.create("app") as app:
        assert app.files.write("tools/who", "id -un").path == "/srv/app/tools/who"
        assert app.files.get_info("tools/who").owner == "www-data"
        assert app.commands.run("chmod +x tools/who; who").stdout == "www-data\n"
        assert app.commands.run("who", user="user").stdout == "user\n"
        [child] = app.fork()
        assert child.commands.run("who").stdout == "www-data\n"
        child.kill()


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_a_download_holds_its_file(sandbox, envd, coding):
    sandbox.commands.run("head -c 16M /dev/urandom >held; yes | head -c 16M >next")
    digest, expected = hashlib.md5(), sandbox.commands.run("md5sum held").stdout.split()[0]
    with envd.stream("GET", "/files?path=held", headers={"Accept-Encoding": coding}) as response:
        sandbox.files.rename("next", "held")
        for piece in response.iter_bytes():
            digest.update(piece)
    assert digest.hexdigest() == expected


def test_the_user_chooses_the_home_and_the_owner(sandbox, unclone):
    sandbox.files.write("/app/made/file", "x")
    for path in "/app", "/app/made/file":
        entry = sandbox.files.get_info(path)
        assert (entry.owner, entry.group) == ("user", "user")
    assert sandbox.files.write("mine", "secret", user="root").path == "/root/mine"
    assert sandbox.files.get_info("mine", user="root").owner == "root"
    # The rights that those calls had do not stay with the agent's later ones.
    path = f"/sandboxes/{sandbox.sandbox_id.replace('-', '_')}/files"
    unclone.api().refused(
        "403 forbidden", "GET", path, params={"path": "/root/mine", "user": "user"}
    )


def test_a_polled_watch_has_all_that_happened_before_the_poll(sandbox):
    def seen(watch):
        return [(event.type.value, event.name) for event in watch.get_new_events()]

    sandbox.files.make_dir("watched/below")
    flat = sandbox.files.watch_dir("watched")
    deep = sandbox.files.watch_dir("watched", recursive=True, include_entry=True)
    assert seen(deep) == []
    sandbox.files.write("watched/below/file", LARGE)
    events = deep.get_new_events()
    assert [(event.type.value, event.name, event.entry.size) for event in events] == [
        ("create", "below/file", len(LARGE)),
        ("chmod", "below/file", len(LARGE)),
        ("write", "below/file", len(LARGE)),
    ]
    sandbox.files.write("watched/below/file", "again")
    assert seen(deep) == [("chmod", "below/file"), ("write", "below/file")]
    sandbox.files.rename("watched/below/file", "watched/file")
    sandbox.files.remove("watched/file")
    assert seen(flat) == [("create", "file"), ("remove", "file")]
    assert seen(deep) == [("rename", "below/file"), ("create", "file"), ("remove", "file")]
    flat.stop()
    deep.stop()


def test_a_watch_that_has_lost_changes_says_so(sandbox):
    limit = "/proc/sys/fs/inotify/max_queued_events"
    usual = sandbox.files.read(limit)
    sandbox.commands.run(f"mkdir /tmp/busy; echo 1 > {limit}", user="root")
    watch = sandbox.files.watch_dir("/tmp/busy")
    sandbox.commands.run(f"echo {usual.strip()} > {limit}; touch /tmp/busy/{{1..300}}", user="root")
    with pytest.raises(e2b.SandboxException, match="changes were lost"):
        eventually(lambda: watch.get_new_events() is None, "the watch fails")
    watch.stop()


def test_the_async_sdk_streams_a_watch(sandbox):
    async def main():
        same = await e2b.AsyncSandbox.connect(sandbox.sandbox_id)
        events = asyncio.Queue()
        await same.files.make_dir("streamed")
        watch = await same.files.watch_dir("streamed", events.put_nowait)
        await same.commands.run("echo > streamed/new")
        first = await asyncio.wait_for(events.get(), PATIENCE)
        await watch.stop()
        return first.type.value, first.name

    assert asyncio.run(main()) == ("create", "new")


def test_a_signed_url_allows_one_thing_until_it_expires(sandbox, url):
    with httpx.Client(timeout=PATIENCE, trust_env=False) as stranger:
        write = sandbox.upload_url("signed", use_signature_expiration=600)
        read = sandbox.download_url("signed", use_signature_expiration=600)
        assert stranger.post(write, files={"file": ("/elsewhere", b"hello")}).status_code == 200
        assert (
            stranger.get(read).text == stranger.get(sandbox.download_url("signed")).text == "hello"
        )
        # The header is not signed, so it must not change whose home the path starts at.
        assert stranger.get(read, auth=("root", "")).text == "hello"
        by_name = {"Host": sandbox.get_host(49983)}
        assert stranger.get(read, headers=by_name).text == "hello"

        for wrong in [
            write,
            read.replace("path=signed", "path=other"),
            read.replace("expiration=", "expiration=1"),
            read.partition("&signature_expiration")[0],
            read + "&username=root",
            sandbox.download_url("signed", use_signature_expiration=-5),
        ]:
            assert stranger.get(wrong).status_code == 401, wrong
        assert stranger.post(read, files={"file": b"no"}).status_code == 401
        assert stranger.get(f"{url}/files?path=signed", headers=by_name).status_code == 401
        assert stranger.get(read + "&path=/etc/shadow").status_code == 400


def test_nothing_is_served_without_the_sandboxs_own_token(sandbox, envd, unclone):
    token = token_of(sandbox)
    routes = [
        ("GET", "/health"),
        ("GET", "/files?path=/etc/hostname"),
        ("POST", "/process.Process/List"),
    ]
    for method, route in routes:
        assert envd.request(method, route, json={}).is_success
        for headers in [
            {"X-Access-Token": ""},
            {"X-Access-Token": token[:-1]},
            {"X-Access-Token": os.environ["E2B_API_KEY"]},
            {"E2b-Sandbox-Id": "sb-" + "0" * 16},
        ]:
            assert envd.request(method, route, json={}, headers=headers).status_code == 401
    long_body = {"process": {"cmd": "x" * 100_000}}
    refused = envd.post("/process.Process/Start", json=long_body, headers={"X-Access-Token": "x"})
    assert refused.status_code == 401

    signed = sandbox.download_url("/etc/hostname")
    assert httpx.get(signed, trust_env=False).is_success
    log = (unclone.home / "daemon.log").read_text()
    assert "envd GET /files" in log
    assert token.partition(".")[2] not in log
    assert "v1_" not in log


def test_bad_messages_are_refused_with_their_cause(envd):
    start = {"process": {"cmd": "true"}}
    assert stream(envd, "/process.Process/Start", envelope(start))[-2]["event"]["end"]["exited"]
    for body, cause in [
        (b"", "no envelope"),
        (envelope(start)[:-1], "announces"),
        (envelope(start) * 2, "announces"),
        (b"\1" + envelope(start)[1:], "uncompressed"),
        (envelope(start | {"tag": "a"}), "unknown field 'tag'"),
        (envelope({"process": {"cmd": "a", "args": [1]}}), "list of strings"),
        (envelope(start | {"pty": {"size": {"rows": 1e9}}}), "rows"),
    ]:
        [last] = stream(envd, "/process.Process/Start", body)
        assert last["error"]["code"] == "invalid_argument"
        assert cause in last["error"]["message"]
    for route, options, cause in [
        ("/process.Process/List", {"content": b"\0"}, "Content-Type"),
        ("/process.Process/List", {"json": {}, "headers": {"Connect-Timeout-Ms": "-1"}}, "Timeout"),
        ("/process.Process/SendSignal", {"json": {"signal": 2}}, "SIGKILL"),
        ("/filesystem.Filesystem/Remove", {"json": {}}, "path is missing"),
    ]:
        response = envd.post(route, **options)
        assert (response.status_code, response.json()["code"]) == (400, "invalid_argument")
        assert cause in response.json()["message"]
    huge = envd.post("/process.Process/SendInput", json={"input": {"stdin": "A" * (1 << 20)}})
    assert huge.json()["code"] == "out_of_range"
    assert envd.post("/files/compose", json={}).json()["code"] == "unimplemented"


def test_a_bad_upload_leaves_the_file_as_it_was(sandbox, envd):
    sandbox.files.write("kept/file", "old")
    raw = {"Content-Type": "application/octet-stream"}
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    part = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n'
    for headers, body, cause in [
        (raw | {"Content-Encoding": "gzip"}, gzip.compress(LARGE)[:-4], "cut short"),
        (raw | {"Content-Encoding": "gzip"}, b"plain text", "not valid gzip"),
        (raw | {"Content-Encoding": "br"}, b"x", "Content-Encoding"),
        (raw | {"X-Metadata-A": "x" * 5000}, b"x", "metadata is larger"),
        (form, part + LARGE, "closing boundary"),
        (form, part + b"x\r\n--bad\r\n--b--", "text follows"),
        (form, part.replace(b'"file"', b'"mode"') + b"x\r\n--b--", "only field"),
        (form, b"--b\r\n" + b"x" * 100_000, "too long"),
    ]:
        response = envd.post("/files?path=kept/file", content=body, headers=headers)
        assert response.status_code == 400
        assert cause in response.json()["message"]
    assert sandbox.files.read("kept/file") == "old"
    eventually(lambda: len(sandbox.files.list("kept")) == 1, "the partial files are gone")


def test_a_stream_loses_no_byte_across_a_fork(sandbox, envd):
    script = "for ((n = 0; ; n += 999)); do seq $n $((n + 998)); read -t .05 && break; done"
    counter = sandbox.commands.run(script, background=True, stdin=True, timeout=0)
    assert next(iter(counter))[0].startswith("0\n")
    [child] = sandbox.fork()
    assert counter.pid in pids(child)
    assert envd.get("/health", headers={"E2b-Sandbox-Id": child.sandbox_id}).status_code == 401

    orphan = child.commands.connect(counter.pid)
    at_least = int(next(iter(orphan))[0].split()[-2])
    child.kill()
    with pytest.raises(e2b.TimeoutException, match="was killed or reached its end of life"):
        orphan.wait()
    assert not child.is_running()

    sandbox.commands.send_stdin(counter.pid, "\n")
    numbers = counter.wait().stdout.split()
    assert numbers == [str(number) for number in range(len(numbers))]
    assert len(numbers) > max(at_least / 2, 999)


def test_processes_and_files_outlast_a_pause(sandbox):
    waiting = sandbox.commands.run("head -n 1", background=True, stdin=True, timeout=0)
    sandbox.files.write("lasting", "here", metadata={"a": "b"})
    watch = sandbox.files.watch_dir("/tmp")
    sandbox.pause()
    assert not sandbox.is_running()
    for call in waiting.wait, sandbox.commands.list, lambda: sandbox.files.read("lasting"):
        with pytest.raises(e2b.TimeoutException):
            call()

    sandbox.connect(timeout=3600)
    assert sandbox.is_running()
    assert sandbox.files.read("lasting") == "here"
    assert sandbox.files.get_info("lasting").metadata == {"a": "b"}
    again = sandbox.commands.connect(waiting.pid)
    sandbox.commands.send_stdin(waiting.pid, "awake\n")
    assert again.wait().stdout == "awake\n"
    with pytest.raises(e2b.SandboxException, match="ends at a pause"):
        watch.get_new_events()
    watch.stop()


def test_a_call_wakes_a_sandbox_that_resumes_by_itself(envd):
    lifecycle = {"on_timeout": "pause", "auto_resume": True}
    with e2b.Sandbox.create("base", lifecycle=lifecycle) as sleeper:
        # As in an image that never had the account.
        sleeper.commands.run("sed -i /^user:/d /etc/passwd", user="root")
        sleeper.pause()
        wrong = envd.get(
            "/files?path=/etc/hostname", headers={"E2b-Sandbox-Id": sleeper.sandbox_id}
        )
        assert wrong.status_code == 401
        assert not sleeper.is_running()
        assert sleeper.commands.run("whoami").stdout == "root\n"
        assert sleeper.is_running()


def test_a_call_during_the_pause_wakes_it_too(url, unclone):
    def captured():
        return Api(unclone.home).events(
            type="capture", sandbox=sleeper.sandbox_id.replace("-", "_")
        )

    lifecycle = {"on_timeout": "pause", "auto_resume": True}
    with e2b.Sandbox.create("base", lifecycle=lifecycle) as sleeper, ThreadPoolExecutor() as pool:
        # Storing it keeps the pause going for a while after the capture.
        sleeper.commands.run("head -c 100M /dev/urandom >/dev/shm/ballast", timeout=PATIENCE)
        paused = pool.submit(sleeper.pause)
        eventually(captured, "it has been captured")
        assert sleeper.commands.run("echo awake", timeout=PATIENCE).stdout == "awake\n"
        assert paused.result()


def test_the_javascript_sdk_does_the_same(sandbox):
    program = Path(__file__).parent / "programs" / "e2b_sandbox.js"
    passed = node(program, sandbox.sandbox_id).split()
    assert passed == ["commands", "terminals", "files", "watches", "cuts"]
