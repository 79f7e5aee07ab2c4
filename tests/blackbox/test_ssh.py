"""unclone ssh, and OpenSSH's own programs with the block that it prints."""

import base64
import contextlib
import hashlib
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from back_end import SLOWNESS
from harness import eventually

from api import race

AGENTS = Path(f"/tmp/unclone-ssh-{os.geteuid()}")
HOST_KEY = "/etc/ssh/ssh_host_ed25519_key.pub"
ODD = 'it\'s "a" \\\\ \\ $b #c %d é'


class OpenSsh:
    """Its programs with the block, and with no variable that names the daemon, as in an editor."""

    def __init__(self, unclone, folder, **env):
        self.config = folder / "config"
        self.config.write_text(unclone("ssh", "--config", env=env) + "\n")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("UNCLONE_")}
        self.env["UNCLONE_API_KEY"] = unclone.env.get("UNCLONE_API_KEY", "")

    def start(self, program, *arguments, **options):
        command = [program, "-F", self.config, *map(str, arguments)]
        if program == "rsync":
            command[1:3] = ["-e", shlex.join(["ssh", "-F", str(self.config)])]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=self.env, start_new_session=True, **pipes | options)

    @contextlib.contextmanager
    def running(self, *command):
        with self.start(*command) as process:
            try:
                yield process
            finally:
                process.terminate()

    def attempt(self, *command, stdin=b""):
        with self.running(*command) as process:
            out, err = process.communicate(stdin, 300 * SLOWNESS)
        return process.returncode, out.decode(), err.decode()

    def __call__(self, *command, **options):
        """Requires success, with no prompt, warning or other noise."""
        status, out, err = self.attempt(*command, **options)
        assert (status, err) == (0, "")
        return out.strip()


@pytest.fixture(scope="module")
def web(unclone):
    box = unclone.api().create(name="Web-1", env={"ODD": ODD, "LINES_": "a\nb"})
    yield box
    box.remove()


@pytest.fixture
def openssh(unclone, web, tmp_path):
    return OpenSsh(unclone, tmp_path)


def servers_in(box):
    return int(box.sh("pgrep -cx sshd || true"))


def test_a_command_gets_its_words_input_and_variables_and_gives_its_status(unclone, web):
    script = r'cat; printf "%s\n" "$1" "$ODD"; echo $USER >&2; exit 7'
    done = unclone.attempt("ssh", "Web-1", "--", "sh", "-c", script, "-", ODD, stdin=b"\xff\0")
    assert (done.returncode, done.stderr) == (7, "root\n")
    assert done.stdout == b"\xff\0" + f"{ODD}\n{ODD}\n".encode()
    eventually(lambda: servers_in(web) == 0, "its sshd has ended")


@pytest.mark.slow
def test_an_account_without_a_password_gets_a_shell_on_a_terminal(unclone, web):
    web.sh("useradd -m app")
    output = unclone(
        "ssh", f"app@{web.id[:9]}.unclone", "-t", stdin=b"echo $(id -un):$(tty); exit\n"
    )
    assert "app:/dev/pts/" in output


def test_scp_sftp_and_rsync_copy_files_side_by_side(openssh, web, tmp_path):
    (tmp_path / "data").write_bytes(data := os.urandom(1 << 20))
    web.write("/tmp/there", data)
    commands = [
        ("scp", tmp_path / "data", "Web-1.unclone:/tmp/by-scp"),
        ("sftp", "-q", "Web-1.unclone:/tmp/there", tmp_path / "by-sftp"),
        ("rsync", "-a", tmp_path / "data", "user@Web-1.unclone:by-rsync"),
    ]
    race(len(commands), lambda: openssh(*commands.pop()))
    assert web.read("/tmp/by-scp") == web.read("/home/user/by-rsync") == data
    assert (tmp_path / "by-sftp").read_bytes() == data
    assert not (AGENTS / "Web-1.unclone").exists()


def test_a_fork_has_its_own_key_and_inherits_no_way_in(unclone, openssh, web):
    with openssh.running("ssh", "Web-1.unclone", "cat") as session:

        def echoes():
            os.write(session.stdin.fileno(), b"a\n")
            return session.stdout.readline() == b"a\n"

        assert echoes()
        assert not (AGENTS / "Web-1.unclone").exists()
        [child] = web.fork()
        assert echoes()
    assert child.sh("ss -Hltn; find /root /home /run /etc/ssh -name 'authorized*'") == ""
    host = f"{child.id}.unclone"
    assert openssh("ssh", host, "hostname") == child.id.replace("_", "-")
    assert unclone("ssh", "--host-key", host) == f"{host} {child.sh(f'cat {HOST_KEY}')}"

    child.write(HOST_KEY, web.read(HOST_KEY))
    status, _, complaint = openssh.attempt("ssh", host, "true")
    assert status == 255
    assert "Host key verification failed" in complaint
    child.remove()


def test_ports_are_forwarded_and_the_users_agent_is_not(openssh, web, tmp_path):
    with openssh.config.open("a") as config:
        config.write("Host *\n  ForwardAgent yes\n")
    with socket.socket(socket.AF_UNIX) as users_agent, socket.socket(socket.AF_UNIX) as local:
        users_agent.bind(str(tmp_path / "agent"))
        users_agent.listen()
        openssh.env["SSH_AUTH_SOCK"] = str(tmp_path / "agent")
        there = socket.create_server(("127.0.0.1", 0))
        there.settimeout(60 * SLOWNESS)
        # Out to the guest's port 7000, and from there back to us.
        forwards = ["-L", f"{tmp_path}/port:127.0.0.1:7000"]
        forwards += ["-R", f"7000:127.0.0.1:{there.getsockname()[1]}"]
        command = 'echo "[$SSH_AUTH_SOCK]"; cat'
        with there, openssh.running("ssh", *forwards, "Web-1.unclone", command) as session:
            assert session.stdout.readline() == b"[]\n"
            local.connect(str(tmp_path / "port"))
            local.sendall(b"round")
            with there.accept()[0] as back:
                assert back.recv(5, socket.MSG_WAITALL) == b"round"
        users_agent.setblocking(False)
        with pytest.raises(BlockingIOError):
            users_agent.accept()


def test_what_is_missing_is_named(unclone, openssh, web):
    assert "name a sandbox" in unclone.fails(2, "ssh")
    assert "nobody" in unclone.fails(2, "ssh", "nobody")
    assert "not a sandbox's name" in unclone.fails(2, "ssh", "--proxy", "../x.unclone")
    status, _, complaint = openssh.attempt("ssh", "nobody.unclone")
    assert (status, "unclone: there is no sandbox 'nobody'" in complaint) == (255, True)
    web.sh("mv /usr/sbin/sshd /usr/sbin/hidden")
    try:
        assert "openssh-server" in unclone.fails(255, "ssh", web.id)
    finally:
        web.sh("mv /usr/sbin/hidden /usr/sbin/sshd")


def test_a_guest_cannot_add_known_hosts(unclone, web):
    key = web.read(HOST_KEY)
    try:
        web.write(HOST_KEY, key.strip() + b" comment\n@cert-authority * " + key)
        assert unclone("ssh", "--host-key", "Web-1") == f"web-1 {key.decode().strip()}"
        for content in (b"", b"ssh-ed25519 " + base64.b64encode(b"short"), key * 100):
            web.write(HOST_KEY, content)
            assert "not an Ed25519 key" in unclone.fails(125, "ssh", "--host-key", "Web-1")
    finally:
        web.write(HOST_KEY, key)


@pytest.mark.slow
def test_a_large_file_goes_in_and_out_whole(openssh, web, tmp_path):
    (tmp_path / "large").write_bytes(data := os.urandom(128 << 20))
    for source, copy in [
        (tmp_path / "large", "Web-1.unclone:/srv/large"),
        ("Web-1.unclone:/srv/large", tmp_path / "back"),
    ]:
        start = time.monotonic()
        openssh("scp", source, copy)
        print(f"to {copy}: {128 / (time.monotonic() - start):.1f} MiB/s")
    assert web.sh("sha256sum </srv/large; rm /srv/large")[:64] == hashlib.sha256(data).hexdigest()
    assert (tmp_path / "back").read_bytes() == data


@pytest.mark.slow
def test_an_sshd_without_a_client_ends_by_itself(openssh, web):
    with openssh.running("ssh", "Web-1.unclone", "echo in; cat") as session:
        assert session.stdout.readline() == b"in\n"
        [child] = web.fork()
        os.killpg(session.pid, signal.SIGKILL)
    assert servers_in(child) > 0
    eventually(lambda: servers_in(child) + servers_in(web) == 0, "both have ended", 120)
    child.remove()


@pytest.mark.slow
def test_a_remote_daemon_is_reached_by_a_program_with_an_odd_path(own_unclone, tmp_path):
    owner = own_unclone.api(listen="127.0.0.1:0")
    box = owner.create()
    box.sh("rm /etc/ssh/ssh_host_*")
    key = own_unclone("key", "create")
    own_unclone.command = [shutil.copy(own_unclone.command[0], tmp_path / "it's 100% #1")]
    openssh = OpenSsh(own_unclone, tmp_path, UNCLONE_URL=owner("GET", "/listener")["url"])
    assert "key" in openssh.attempt("ssh", f"{box.id}.unclone", "true")[2]
    openssh.env["UNCLONE_API_KEY"] = key
    assert openssh("ssh", f"{box.id}.unclone", "echo in") == "in"
    assert key not in own_unclone("ssh", "--config", env={"UNCLONE_API_KEY": key})
