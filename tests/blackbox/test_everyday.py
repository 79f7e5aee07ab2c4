"""The command line as people type it: names, labels, tables, durations and copies."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import threading
from datetime import UTC, datetime, timedelta

import pytest
from back_end import SLOWNESS
from harness import PROGRAM, ROOT, Unclone
from mock_daemon import MockDaemon, page, record
from trees import describe_tree, make_tree

from api import Api, Sandbox

HOG = """
mkdir -p /sys/fs/cgroup/small; cd /sys/fs/cgroup/small; echo 16M >memory.max; echo $$ >cgroup.procs
exec dd if=/dev/zero of=/dev/null bs=64M count=1
"""


@pytest.fixture(scope="module")
def web(unclone):
    made = unclone.json("create", "base", "--name", "web", "--ttl", "1h 30m", "-l", "team=a")
    yield Sandbox(unclone.api(), made)
    unclone("rm", "web")


@pytest.fixture
def mock():
    with MockDaemon() as daemon:
        yield daemon


@pytest.fixture
def remote(mock, tmp_path):
    """The command line, pointed at the mock."""
    unclone = Unclone(tmp_path / "home")
    unclone.env |= mock.env
    return unclone


class Terminal:
    def __init__(self, columns=80, rows=24):
        self.ours, self.theirs = pty.openpty()
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.shown = b""

    @contextlib.contextmanager
    def running(self, unclone, *arguments, on="stdout", **options):
        options |= {on: self.theirs, "env": {"TERM": "xterm"}}
        with unclone.start(*arguments, **options) as process:
            os.close(self.theirs)
            try:
                yield process
            finally:
                process.kill()
                os.close(self.ours)

    def read(self):
        assert select.select([self.ours], [], [], 60 * SLOWNESS)[0], self.shown
        try:
            piece = os.read(self.ours, 4096)
        except OSError:
            return False
        self.shown += piece
        return True

    def wait_for(self, pattern):
        while not re.search(pattern, self.shown.decode(errors="replace"), re.DOTALL):
            assert self.read(), self.shown

    def to_the_end(self):
        while self.read():
            pass
        return self.shown.decode()


def rows_of(table):
    head, *rows = table.splitlines()
    head = head.split()
    rows = [re.split(r" {2,}", row, maxsplit=len(head) - 1) for row in rows]
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_every_way_to_name_a_sandbox_works_in_commands(unclone, web):
    for typed in ("web", web.id[:8], web.id[3:11], web.id.replace("_", "-")):
        unclone("cp", "-", f"{typed}:/tmp/named", stdin=typed.encode())
        assert unclone("cp", f"{typed}:/tmp/named", "-") == typed
        assert unclone.json("inspect", typed)["id"] == web.id
    assert unclone("exec", "web", "--", "cat", stdin=b"passed") == "passed"
    unclone("port", "web", "80", "--wake")
    assert [rule["port"] for rule in unclone.json("port", web.id[:8])] == [80]
    unclone("credential", "set", "c", "--host", "a.test", "--value", "@-", stdin=b"a-long-value")
    unclone("credential", "grant", "web", "c")
    assert unclone.json("credential", "ls", "--sandbox", "web")[0]["granted"]
    unclone("credential", "rm", "c")
    assert "no sandbox 'wbe'" in unclone.fails(2, "cp", "wbe:/etc/hosts", "-")
    assert web.id in unclone.fails(2, "run", "base", "--name", "web", "--", "true")


@pytest.mark.slow
@pytest.mark.single_host
def test_the_start_of_a_snapshots_id_works_in_commands(unclone, web, tmp_path):
    mark = unclone("checkpoint", "web", "--max-live", "2")
    start = mark[:9]
    assert unclone.json("inspect", start)["id"] == mark
    assert unclone.json("snapshot", "set", start, "--ttl", "7 days")["id"] == mark
    assert unclone.json("snapshot", "verify", start)[0]["id"] == mark
    assert unclone("diff", "web", start, "--path", "/srv") == ""
    assert unclone.attempt("scan", start).returncode in (0, 1)
    unclone("snapshot", "export", start, tmp_path / "file")
    assert unclone("--complete-with-names", "rollback", "web", start) == mark
    unclone("rollback", "web", start)
    unclone("run", start, "--name", "once", "--", "true")
    unclone("snapshot", "rm", start)
    assert "no snapshot" in unclone.fails(2, "scan", start)


def test_ls_shows_names_sizes_and_the_time_left(unclone, web):
    [row] = rows_of(unclone("ls", "--label", "team=a"))
    assert [row[name] for name in ("id", "name", "labels")] == [web.id, "web", "team=a"]
    assert re.fullmatch(
        r"[\d.]+\w+/512MiB [\d.]+\w*B [\d.]+\w*B 1h\d+m",
        "{memory} {disk} {shared} {left}".format(**row),
    )
    assert unclone("ls", "-q") == web.id
    for typed, left in ((["2", "days"], "1d23h"), (["1 week, 90min"], "7d1h"), (["none"], "-")):
        unclone("ttl", "web", *typed)
        assert rows_of(unclone("ls"))[0]["left"] == left
    assert "not a duration" in unclone.fails(2, "ttl", "web", "1h30")


@pytest.mark.parametrize("columns", [40, 60, 80, 120, 200])
def test_ls_fits_the_terminal(remote, mock, columns):
    now = datetime.now(UTC)
    long = record(
        "Sandbox",
        id="sb_0123456789abcdef",
        name="n" * 64,
        state="running",
        template="docker://example.test/team/image:1.2",
        memory_mib=2048,
        private_memory_bytes=123_456_789,
        alone_bytes=5 << 30,
        created_at=(now - timedelta(hours=2)).isoformat(),
        expires_at=(now + timedelta(days=3, minutes=90)).isoformat(),
        labels={"note": "é\t\x1b[2J\n" * 30},
    )
    mock.answers["listSandboxes"] = lambda _: page(long)
    terminal = Terminal(columns)
    with terminal.running(remote, "ls"):
        head, row = terminal.to_the_end().splitlines()
    assert max(len(head), len(row)) <= columns
    assert row.isprintable()
    assert re.match(r"sb_01234567\w*  n+\S*  running\b", row)
    if columns >= 80:
        assert re.search(r"118MiB/2GiB +5GiB .*3d1h +note=é", row)
    assert f"sb_0123456789abcdef  {'n' * 64}  running  {long['template']}" in remote("ls")


@pytest.mark.slow
def test_labels_choose_what_is_parked(unclone, web):
    first, second = unclone("fork", "web", "--count", "2", "-l", "job=6").split()
    unclone("park", first, "--cold")
    assert unclone("park", "--label", "job=6") == second
    assert [one["cold"] for one in unclone.json("ls", "--state", "parked")].count(True) == 1
    assert web.inspect()["state"] == "running"
    unclone("rm", first, second)


def test_labels_choose_what_is_removed(unclone, web):
    children = unclone("fork", "web", "--count", "2", "-l", "job=7").split()
    assert "no sandbox has" in unclone.fails(0, "rm", "-l", "job=7", "-l", "job2=8")
    assert sorted(unclone("rm", "--label", "job=7").split()) == sorted(children)
    assert unclone("ls", "--quiet") == web.id


@pytest.mark.slow
@pytest.mark.single_host
def test_the_owners_labels_keep_to_one_tenant(unclone, web):
    key = unclone("key", "create", "--tenant", "ada")
    foreign = Api(unclone.home, key=key).create(labels={"job": "8"})
    assert "need --tenant: 1" in unclone.fails(0, "rm", "--label", "job=8")
    assert foreign.inspect()["state"] == "running"
    assert unclone("rm", "-l", "job=8", "--tenant", "ada") == foreign.id


@pytest.mark.parametrize("command", ["rm", "park"])
def test_a_choice_that_is_unclear_changes_nothing(remote, mock, command):
    for choice in ([], ["-l", ""], ["-l", "job"], ["web", "-l", "a=b"], ["web", "--tenant", "t"]):
        assert "--label" in remote.fails(2, command, *choice)
    assert mock.reached == set()


def test_stats_are_printed_once_for_a_program_and_redrawn_on_a_terminal(unclone, web):
    [sample] = unclone.json("stats")
    assert (sample["id"], sample["name"]) == (web.id, "web")
    assert 0 < sample["memory_used_bytes"] < sample["memory_total_bytes"] <= 512 << 20
    [row] = rows_of(unclone("stats", "web"))
    assert re.fullmatch(r"\d+% \S+/\d+MiB \S+/\S+GiB", "{cpu} {memory} {disk}".format(**row))
    assert unclone.json("stats", "-l", "team=b") == []
    assert "no sandbox" in unclone.fails(2, "stats", "wbe")
    terminal = Terminal()
    with terminal.running(unclone, "stats") as stats:
        terminal.wait_for(r"web .*%.*\x1b\[2F\x1b\[Jid .*web ")
        stats.send_signal(signal.SIGINT)
        assert stats.wait() == 130


def test_live_stats_keep_to_the_screen(remote, mock):
    mock.answers["listSandboxes"] = lambda _: page(*[record("Sandbox")] * 2000)
    terminal = Terminal(rows=10)
    with terminal.running(remote, "stats"):
        terminal.wait_for("and 1993 more")


def test_a_command_that_is_killed_for_memory_says_so(unclone, web):
    assert "ran out of memory" in unclone.fails(137, "exec", "web", "--", "sh", "-c", HOG)
    assert unclone.fails(137, "exec", "web", "--", "sh", "-c", "kill -9 $$") == ""
    hog, other = rows_of(unclone("ps", "web"))[-2:]
    assert (hog["exit"], other["exit"]) == ("137 (out of memory)", "137 (signal 9)")
    assert "ran out of memory" in unclone.fails(137, "attach", "web", hog["id"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "hog",
    [
        ["tail", "/dev/zero"],
        ["python3", "-c", "[b'x' * 2**20 + bytes(n % 2) for n in range(4096)]"],
    ],
    ids=["at-once", "bit-by-bit"],
)
def test_a_run_that_outgrows_its_sandbox_says_so(unclone, hog):
    assert "ran out of memory" in unclone.fails(137, "run", "--timeout", "2m", "base", "--", *hog)


def test_a_tilde_is_the_users_home(web):
    web.write("~/note", b"mine", user="user")
    assert web.sh("pwd; cat note", user="user", cwd="~") == "/home/user\nmine"
    web.write("./~", b"odd")
    assert web.read("/root/~") == b"odd"


def test_ls_names_the_tenants_if_there_are_several(remote, mock):
    both = [record("Sandbox", name="web", tenant=tenant) for tenant in ("ada", "bob")]
    mock.answers["listSandboxes"] = lambda _: page(*both)
    assert [line.split()[2] for line in remote("ls").splitlines()] == ["tenant", "ada", "bob"]


def test_two_dashes_end_the_options_of_every_command(unclone, web, tmp_path):
    for name in ("-x", "--", "[a,b]", "{}", "++", "ls"):
        (tmp_path / name).write_text(name)
        unclone("cp", "--", name, "web:/tmp/dashes", cwd=tmp_path)
        assert web.read("/tmp/dashes").decode() == name
    unclone("cp", "web:/tmp/dashes", "--", "--help", cwd=tmp_path)
    assert (tmp_path / "--help").read_text() == "ls"
    assert unclone("exec", "--", "web", "echo", "-n", "--", "{}") == "-- {}"
    assert unclone("ls", "-q", "--") == web.id
    assert re.findall("'(.*)'", unclone.fails(2, "rm", "one", "--", "-l", "[a,b]")) == [
        "one",
        "-l",
        "[a,b]",
    ]
    assert "'-v'" in unclone.fails(2, "snapshot", "verify", "--", "-v")
    assert "not expected: --json;" in unclone.fails(2, "ls", "--", "--json")
    assert "needs its value before --" in unclone.fails(2, "ls", "--state", "--", "running")
    assert "command after --" in unclone.fails(2, "exec", "web", "--")


def test_cp_keeps_modes_whatever_the_umask(unclone, web, tmp_path):
    tree = make_tree(tmp_path / "tree")
    unclone("cp", tree, "web:/srv")
    unclone("cp", "web:/srv/tree", tmp_path / "back", umask=0o077)
    assert describe_tree(tmp_path / "back") == describe_tree(tree)
    unclone("cp", "web:/srv/tree/deep/tool", tmp_path / "followed", umask=0o077)
    assert (tmp_path / "followed").lstat().st_mode == 0o100775

    unclone("cp", "--user", "user", tree / "closed", "web:/tmp")
    modes = web.sh("cd /tmp/closed; stat -c %a . note; chmod 777 .; chmod 6755 note")
    assert modes.split() == ["755", "400"]
    (tmp_path / "ours").mkdir(0o700)
    unclone("cp", "web:/tmp/closed/.", tmp_path / "ours")
    assert [mode for mode, _ in describe_tree(tmp_path / "ours").values()] == [
        "drwx------",
        "-rwxr-xr-x",
    ]


def test_cp_tells_streams_and_local_names_from_sandboxes(unclone, web, tmp_path):
    data = bytes(range(256)) * 300
    (tmp_path / "-").mkdir()
    unclone("cp", "-", "web:/tmp/a:b", stdin=data, cwd=tmp_path)
    assert unclone.attempt("cp", "web:/tmp/a:b", "-", cwd=tmp_path).stdout == data
    assert "is a folder" in unclone.fails(2, "cp", "-", "web:/tmp")
    assert "is a folder" in unclone.fails(2, "cp", "web:/tmp", "-")
    unclone("cp", f"{web.id}:/tmp/a:b", "12:30.log", cwd=tmp_path)
    assert "with ./" in unclone.fails(2, "cp", "12:30.log", "web:/tmp", cwd=tmp_path)
    unclone("cp", "./12:30.log", "web:/tmp", cwd=tmp_path)
    assert web.read("/tmp/12:30.log") == data
    assert "exactly one side" in unclone.fails(2, "cp", "-", "-")


def test_a_long_copy_shows_its_progress(unclone, web):
    terminal = Terminal()
    with terminal.running(
        unclone, "cp", "-", "web:/tmp/slow", on="stderr", stdin=subprocess.PIPE
    ) as copy:
        copy.stdin.write(bytes(2048))
        copy.stdin.flush()
        terminal.wait_for(r"copying: 2KiB \(\d+s\)")
        assert copy.communicate()[0] == b""
        assert terminal.to_the_end().endswith("\r\x1b[K")


@pytest.mark.parametrize(
    ("command", "answer", "output"),
    [
        ("fork", page(record("Sandbox")), b"1\n"),
        ("checkpoint", record("Snapshot"), b"1\n"),
        ("park", record("Sandbox"), b""),
    ],
)
def test_a_long_capture_shows_progress_only_on_a_terminal(remote, mock, command, answer, output):
    seen, terminal = threading.Event(), Terminal()
    mock.answers[f"{command}Sandbox"] = lambda _: seen.wait(60) and answer
    with (
        remote.start(command, "web") as piped,
        terminal.running(remote, command, "web", on="stderr") as watched,
    ):
        terminal.wait_for(rf"{command}ing web \(\d+s\)")
        seen.set()
        assert watched.communicate()[0] == output
        assert terminal.to_the_end().endswith("\r\x1b[K")
        assert piped.communicate() == (output, b"")


def test_completion_offers_sandboxes_where_they_fit(unclone, web, tmp_path):
    def offered(*words, on=unclone):
        return on("--complete-with-names", *words, cwd=tmp_path).split()

    for words in (["exec", "-u", "root"], ["rm", "x", "--"], ["credential", "ls", "--sandbox"]):
        assert offered(*words, "") == ["web"]
    assert offered("park", "sb_") == [web.id]
    assert offered("cp", "w") == ["web:"]
    (tmp_path / "work").touch()
    for words in (["cp", "w"], ["exec", "web", ""], ["exec", "-u", ""], ["create", ""]):
        assert offered(*words) == []
    assert offered("rm", "", on=Unclone(tmp_path / "home")) == []
    assert not (tmp_path / "home").exists()


def test_bash_completes_a_name(unclone, web):
    script = f"""
    source {ROOT}/deploy/completion/unclone.bash; unclone() {{ {PROGRAM} "$@"; }}
    for COMP_LINE in 'unclone exec --env=A=b ' 'unclone rm w' 'unclone cp web:/w'; do
      COMP_POINT=${{#COMP_LINE}}; _unclone; echo "${{COMPREPLY[*]}}"
    done"""
    assert subprocess.check_output(["bash", "-c", script], env=unclone.env) == b"web\nweb\n\n"
