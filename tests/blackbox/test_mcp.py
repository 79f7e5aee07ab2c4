"""unclone mcp, driven by the official SDK's client and by lines of our own."""

import base64
import contextlib
import functools
import json
import os
import socket
import subprocess
from datetime import datetime

import httpx
import mcp
import pytest
from anyio.from_thread import start_blocking_portal
from back_end import SLOWNESS
from harness import eventually
from manual import example, section

from api import Sandbox

MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
TOOLS = {"create", "run", "read_output", "read_file", "write_file", "edit_file", "fork"}
TOOLS |= {"checkpoint", "rollback", "diff", "expose_port", "list", "remove"}


class Agent:
    """Calls tools on `sandbox`, once it has one. A reply is its facts, with its text added."""

    def __init__(self, portal, client):
        self.portal = portal
        self.client = client
        self.sandbox = None

    def start(self, tool, progress=None, **arguments):
        if tool not in ("create", "list"):
            arguments = {"sandbox": self.sandbox} | arguments
        call = functools.partial(self.client.call_tool, progress_callback=progress)
        return self.portal.start_task_soon(call, tool, arguments)

    def __call__(self, tool, **arguments):
        return self.reply(self.start(tool, **arguments))

    def reply(self, future):
        result = future.result()
        facts, *text = (block.text for block in result.content)
        assert not result.is_error, facts
        return json.loads(facts) | {"text": "".join(text)}

    def fails(self, tool, **arguments):
        result = self.start(tool, **arguments).result()
        assert result.is_error, result
        return result.content[0].text

    def sh(self, command, **arguments):
        reply = self("run", command=command, wait_seconds=600, **arguments)
        assert reply["exit_status"] == 0, reply
        return reply["text"].strip()

    def pieces(self, tool, offset=0, **arguments):
        while offset is not None:
            reply = self(tool, offset=offset, **arguments)
            offset = reply.get("next_offset")
            yield reply

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}


@contextlib.contextmanager
def serving(unclone, *options, mode="auto", env=None):
    program, *arguments = map(str, [*unclone.command, "mcp", *options])
    server = mcp.StdioServerParameters(
        command=program, args=arguments, env=unclone.env | (env or {})
    )
    client = mcp.Client(server, mode=mode, read_timeout_seconds=300 * SLOWNESS)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    top = tmp_path_factory.mktemp("host")
    for name in ("in", "out", "inside"):
        (top / name).mkdir()
    (top / "inside/secret").write_text("secret")
    return top


@pytest.fixture(scope="module")
def agent(unclone, folders):
    """With one sandbox, which the tests share."""
    with serving(unclone, "--read", folders / "in", "--write", folders / "out") as made:
        made.sandbox = made("create", name="work")["id"]
        yield made
        made("remove")


@pytest.fixture(scope="module")
def owner(unclone):
    return unclone.api()


def exchange(unclone, *lines):
    text = b"\n".join(x if isinstance(x, bytes) else json.dumps(x).encode() for x in lines)
    return [json.loads(line) for line in unclone("mcp", stdin=text).split("\n")]


def request(method, number=1, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_sdk_agrees_on_a_version_and_sees_described_tools(unclone, mode, version):
    with serving(unclone, mode=mode) as agent:
        assert agent.client.protocol_version == version
        assert agent.client.server_info.name == "unclone"
        assert "1h" in agent.client.instructions
        tools = agent.tools()
        assert agent("list")["sandboxes"] == []
    assert set(tools) == TOOLS
    reading = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    assert reading == {"list", "read_file", "read_output", "diff"}
    assert tools["remove"].annotations.destructive_hint
    assert not tools["fork"].annotations.destructive_hint
    assert tools["expose_port"].input_schema["required"] == ["sandbox", "port"]


def test_the_manual_lists_every_tool_and_its_settings_start_a_server(unclone, agent, tmp_path):
    assert all(f"`{name}`" in section("mcp", "Tools") for name in agent.tools())
    _, *options = json.loads(example("mcp", "mcpServers"))["mcpServers"]["unclone"]["args"]
    with serving(unclone, *(tmp_path if "/" in x else x for x in options)) as other:
        assert set(other.tools()) == TOOLS | {"upload"}


def test_older_versions_are_served_with_pings_and_batches(unclone):
    early, old, unknown, batch = exchange(
        unclone,
        request("tools/list"),
        request("initialize", protocolVersion="2025-03-26"),
        request("initialize", protocolVersion="1999-01-01"),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        [request("ping", "a"), request("tools/call", 2, name="run"), {"jsonrpc": "2.0"}],
    )
    assert early["error"]["code"] == -32602
    assert old["result"]["protocolVersion"] == "2025-03-26"
    assert unknown["result"]["protocolVersion"] == "2025-11-25"
    by_id = {answer["id"]: answer for answer in batch}
    assert by_id["a"]["result"] == {}
    assert by_id[2]["result"]["content"][0]["text"] == "sandbox is missing"
    assert by_id[None]["error"]["code"] == -32600


def test_each_bad_message_gets_an_error_and_the_server_goes_on(unclone):
    future = MODERN | {"io.modelcontextprotocol/protocolVersion": "2999-01-01"}
    bad = [
        (b"{", -32700),
        (b'"\xff"', -32700),
        (b"[" * 100_000, -32700),
        (b"x" * (65 << 20), -32600),
        ([], -32600),
        (request("ping", None), -32600),
        (request("ping") | {"params": 5}, -32600),
        (request("resources/list", _meta=MODERN), -32601),
        (request("tools/call", name="format", _meta=MODERN), -32602),
        (request("tools/list", _meta=future), -32022),
    ]
    *errors, last = exchange(unclone, *(line for line, _ in bad), b"", request("ping"))
    assert [answer["error"]["code"] for answer in errors] == [code for _, code in bad]
    assert "2026-07-28" in errors[-1]["error"]["data"]["supported"]
    assert last == {"jsonrpc": "2.0", "id": 1, "result": {}}


def test_wrong_options_and_arguments_are_named(unclone, agent, tmp_path):
    assert "--ttl" in unclone.fails(2, "mcp", "--ttl", "none")
    assert "absent" in unclone.fails(2, "mcp", "--read", tmp_path / "absent")
    assert "nobody" in unclone.fails(2, "mcp", "--sandbox", "nobody")
    assert "did you mean 'command'" in agent.fails("run", comand="true")
    assert "port must be a whole number from 1" in agent.fails("expose_port", port=0)
    assert "must be a string" in agent.fails("read_file", path=1)
    assert "no folder /absent" in agent.fails("run", command="true", cwd="/absent")
    assert "/absent" in agent.fails("read_file", path="/absent")
    assert "--template" in agent.fails("create", template="docker://127.0.0.1:1/image")


def test_a_command_gives_its_status_and_its_output_in_order(agent):
    command = r"[[ a ]] && echo $USER $PWD; echo é >&2; printf 'x\xffy'; exit 3"
    reply = agent("run", sandbox="work", command=command, user="user", cwd="/tmp")
    assert (reply["exit_status"], reply["text"]) == (3, "user /tmp\né\nx\ufffdy")
    assert agent("run", command="sleep 60", timeout_seconds=1)["timed_out"]


def test_long_output_is_cut_and_can_be_read_whole(agent):
    whole = "".join(f"€€€€€€€€€€€€€€€€{number}\n" for number in range(1, 13001))
    reply = agent("run", command="seq -f '€€€€€€€€€€€€€€€€%g' 13000")
    assert reply["output_bytes"] == len(whole.encode()) > 512 << 10
    start, end = reply["text"].split("\n[cut here")
    assert len(reply["text"]) < 25_000
    assert whole.endswith(end.partition("]\n")[2])
    rest = agent.pieces("read_output", reply["cut"]["from_offset"], job=reply["job"])
    assert start + "".join(piece["text"] for piece in rest) == whole
    assert "past the output" in agent.fails("read_output", job=reply["job"], offset=1 << 30)


@pytest.mark.slow
def test_of_a_flood_of_output_the_end_is_kept(agent):
    reply = agent("run", command="head -c 30M /dev/zero; echo end", wait_seconds=600)
    assert reply["text"].endswith("\0end\n")
    piece = agent("read_output", job=reply["job"])
    assert 0 < piece["kept_from_offset"] <= 14 << 20


def test_a_job_goes_on_beside_other_calls(agent):
    agent.sh("mkfifo /tmp/gate")
    job = agent("run", command="echo one; cat /tmp/gate", wait_seconds=0)
    assert job["running"]
    waiting = agent.start("read_output", job=job["job"], offset=0, wait_seconds=600)
    agent.sh("echo two > /tmp/gate")
    reply = agent.reply(waiting)
    assert (reply["exit_status"], reply["text"]) == (0, "one\ntwo\n")
    assert "next_offset" not in reply


def test_a_call_shows_progress_and_its_cancellation_kills_the_command(agent):
    seen = []

    async def note(progress, *_):
        seen.append(progress)

    call = agent.start("run", note, command="sleep 7001 & sleep 7002", wait_seconds=600)
    eventually(lambda: agent.sh("pgrep -fx 'sleep 700[12]' | wc -l") == "2", "it runs")
    eventually(lambda: seen, "it shows progress")
    call.cancel()
    eventually(lambda: agent.sh("pgrep -fx 'sleep 700[12]' | wc -l") == "0", "it is killed")


def test_files_are_written_read_in_pieces_and_keep_their_bytes(agent):
    text = "a" + "€" * 20_000
    agent("write_file", path="new/folder/text", content=text)
    pieces = [piece["text"] for piece in agent.pieces("read_file", path="/root/new/folder/text")]
    assert (len(pieces), "".join(pieces)) == (3, text)

    data = b"\xff\0 old \xe2" + os.urandom(30_000).replace(b"o", b"x")
    agent("write_file", path="data", content=base64.b64encode(data).decode(), base64=True)
    assert "not UTF-8" in agent("read_file", path="data")["note"]
    assert agent("edit_file", path="data", old_text="old", new_text="new")["replaced"] == 1
    pieces = agent.pieces("read_file", path="data", base64=True)
    assert base64.b64decode("".join(x["text"] for x in pieces)) == data.replace(b"old", b"new")
    agent("write_file", path="data", content="")
    assert agent("read_file", path="data") == {"bytes": 0, "text": ""}


def test_an_edit_is_exact_and_edits_side_by_side_all_hold(agent):
    agent.sh("echo 'a b c d aaa' > edited; chmod 751 edited")
    edit = {"path": "edited", "new_text": "-"}
    assert "not in the file" in agent.fails("edit_file", old_text="z", **edit)
    assert "more than once" in agent.fails("edit_file", old_text="aa", **edit)
    calls = [agent.start("edit_file", old_text=old, **edit) for old in "bcd"]
    calls.append(agent.start("edit_file", old_text="a", replace_all=True, **edit))
    assert [agent.reply(call)["replaced"] for call in calls] == [1, 1, 1, 4]
    assert agent.sh("cat edited; stat -c %a edited") == "- - - - ---\n751"


def test_it_checkpoints_lists_changes_forks_and_rolls_back(agent, owner):
    mark = agent("checkpoint")["id"]
    [listed] = agent("list")["sandboxes"]
    assert [checkpoint["id"] for checkpoint in listed["checkpoints"]] == [mark]
    assert owner("GET", f"/snapshots/{mark}")["expires_at"]
    agent.sh(r"mkdir /srv/d; cd /srv/d; touch $'\xff' {1000..1499}")
    pages = [*agent.pieces("diff", checkpoint=mark, path="/srv")]
    paths = [change["path"] for page in pages for change in page["changes"]]
    assert len(pages) == 2
    assert paths == ["/srv/d", *(f"/srv/d/{n}" for n in range(1000, 1500)), "/srv/d/\ufffd"]

    [child] = agent("fork")["forks"]
    job = agent("run", command="sleep 600", wait_seconds=0)["job"]
    agent("rollback", checkpoint=mark)
    assert agent("read_output", job=job, wait_seconds=600)["lost"]
    assert agent.sh("ls /srv") == ""
    assert agent.sh("ls /srv", sandbox=child) == "d"
    assert agent("diff", sandbox=child, checkpoint=mark, path="/srv")["total"] == 502
    assert owner("GET", f"/sandboxes/{child}")["expires_at"]
    assert agent("remove", sandbox=child)["removed"] == child
    assert owner.ids() == [agent.sandbox]


@pytest.mark.slow
def test_a_cancelled_fork_leaves_no_sandbox(agent, owner):
    def restores():
        return len(owner.events(type="restore"))

    hook = "/etc/unclone/before-capture.d/hold"
    agent("write_file", path=hook, content="#!/bin/sh\nrm $0; cat /tmp/hold\n")
    agent.sh(f"chmod +x {hook}; mkfifo /tmp/hold")
    before = restores()
    with Sandbox(owner, {"id": agent.sandbox}).stream("exec 3>/tmp/hold; echo; sleep 2") as lines:
        call = agent.start("fork")
        # The hook has opened the pipe, and holds up the fork until it is closed.
        assert [next(lines)["type"] for _ in range(2)] == ["start", "stdout"]
        call.cancel()
    eventually(lambda: restores() > before, "the child has started")
    eventually(lambda: owner.ids() == [agent.sandbox], "it is removed")


def test_it_touches_only_what_it_made_or_was_told_of(unclone, agent, owner):
    # A person's fork inherits the labels.
    [theirs] = Sandbox(owner, {"id": agent.sandbox}).fork(ttl_seconds=600)
    for tool in ("remove", "checkpoint", "fork", "diff"):
        assert "--sandbox" in agent.fails(tool, sandbox=theirs.id)
    assert [sandbox["id"] for sandbox in agent("list")["sandboxes"]] == [agent.sandbox]

    with serving(unclone, "--sandbox", theirs.id) as other:
        assert "--sandbox" in other.fails("run", sandbox="work", command="true")
        other.sandbox = theirs.id
        assert "only the user" in other.fails("remove")
        mark = other("checkpoint")["id"]
    assert "descends" in agent.fails("diff", checkpoint=mark)
    assert theirs.inspect()["expires_at"] == theirs.record["expires_at"]
    theirs.remove()


def test_a_port_is_exposed_without_a_listener_and_only_to_its_user(agent, owner):
    agent("run", command="python3 -m http.server 8000 -d /etc -b 127.0.0.1", wait_seconds=0)
    url = agent("expose_port", port=8000)["url"]
    assert agent("expose_port", port=8000)["url"] == url

    def fetched():
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{url}/hostname", trust_env=False, timeout=60 * SLOWNESS).text
        return None

    assert eventually(fetched, "the server listens").strip() == agent.sandbox.replace("_", "-")
    assert owner("GET", f"/sandboxes/{agent.sandbox}/ports")["items"] == []
    if os.geteuid() == 0:
        curl = ["curl", "-qs", "--noproxy", "*", url]
        assert subprocess.run(curl, user=65534, cwd="/", check=False).returncode in (52, 55, 56)


def test_a_folder_goes_in_and_comes_out(agent, folders):
    project, odd = folders / "in/project", os.fsdecode(b"sub/\xff")
    (project / "sub").mkdir(parents=True)
    (project / odd).write_bytes(data := os.urandom(300_000))
    (project / "tool").touch(0o755)
    (project / "link").symlink_to(folders / "inside/secret")
    os.mkfifo(project / "pipe")
    for _ in range(2):
        reply = agent("upload", host_path=str(project), path="/opt/project")
        assert (reply["files"], reply["bytes"], reply["left_out"]) == (3, len(data), 1)
    assert agent.sh("cd /opt/project; chmod u+s tool; readlink link").endswith("/inside/secret")

    copy = folders / "out/new/copy"
    assert agent("download", path="/opt/project", host_path=str(copy))["left_out"] == 1
    assert sorted(os.listdir(copy)) == ["sub", "tool"]
    assert (copy / odd).read_bytes() == data
    assert (copy / "tool").stat().st_mode & 0o7700 == 0o700


def test_no_path_or_link_leads_out_of_the_folders(agent, folders):
    outside, out = folders / "inside", folders / "out"
    (out / "absolute").symlink_to(outside)
    (out / "relative").symlink_to("../inside")
    for path in (outside, out / "../inside", out / "absolute", out / "relative", "../inside"):
        for tool in ("upload", "download"):
            refusal = agent.fails(tool, host_path=f"{path}/secret", path="/etc/hosts")
            assert any(cause in refusal for cause in ("outside", "'..'", "leads out")), refusal
    assert "outside" in agent.fails("download", host_path=f"{folders}/in/x", path="/etc/hosts")
    assert "absolute" in agent.fails("download", host_path="out/x", path="/etc/hosts")
    assert "NUL" in agent.fails("upload", host_path="a\0b", path="/tmp/x")

    agent.sh("mkdir -p /tmp/evil/relative; echo new | tee /tmp/evil/{soft,hard,relative/secret}")
    assert "leads out" in agent.fails("download", host_path=str(out), path="/tmp/evil")
    (out / "soft").symlink_to(outside / "secret")
    (out / "hard").unlink()
    (out / "hard").hardlink_to(outside / "secret")
    for name in ("soft", "hard"):
        agent("download", host_path=str(out / name), path=f"/tmp/evil/{name}")
        assert (out / name).read_text() == "new\n"
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"secret": "secret"}


@pytest.mark.slow
def test_use_extends_what_it_made_and_then_all_of_it_expires(unclone, owner):
    def expiry(path):
        return datetime.fromisoformat(owner("GET", path)["expires_at"])

    ttl = 6 * SLOWNESS
    with serving(unclone, "--ttl", f"{ttl}s") as agent:
        agent.sandbox = agent("create")["id"]
        paths = [f"/sandboxes/{agent.sandbox}", f"/snapshots/{agent('checkpoint')['id']}"]
        first = expiry(paths[1])
        agent.sh(f"sleep {2.5 * ttl}")
        assert first < expiry(paths[0]) < expiry(paths[1])
        eventually(lambda: owner.attempt("GET", paths[0]).is_error, "the sandbox expires")
        assert "expired" in agent.fails("run", command="true")
    eventually(lambda: owner.attempt("GET", paths[1]).is_error, "the checkpoint expires", 120)


@pytest.mark.slow
def test_a_group_outlasts_its_server_through_a_remote_daemon(own_unclone):
    owner = own_unclone.api(listen="127.0.0.1:0")
    remote = {"UNCLONE_URL": owner("GET", "/listener")["url"]}
    remote["UNCLONE_API_KEY"] = own_unclone("key", "create")
    with serving(own_unclone, "--group", "team", "-e", "COLOUR=red", env=remote) as agent:
        its_id = agent.sandbox = agent("create")["id"]
        agent("run", command="sleep 600", wait_seconds=0)
        host, port = agent("expose_port", port=80)["address"].split(":")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((host, port))

    own_unclone("park", its_id)
    own_unclone("ttl", its_id, "none")
    with serving(own_unclone, "--group", "team", env=remote) as agent:
        assert agent.sh("echo $COLOUR; pgrep -c sleep", sandbox=its_id) == "red\n1"
    assert owner("GET", f"/sandboxes/{its_id}")["expires_at"] is None
    with serving(own_unclone, env=remote | {"UNCLONE_API_KEY": "wrong"}) as agent:
        assert "key" in agent.fails("list")
