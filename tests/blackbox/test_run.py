import re
import time

from harness import eventually


def shell(unclone, script, *options):
    return unclone("run", *options, "base", "--", "bash", "-ec", script)


def test_streams_and_status_are_the_commands_own(unclone):
    done = unclone.attempt("run", "base", "--", "sh", "-c", r"printf 'a\0\377'; echo b >&2; exit 7")
    assert (done.returncode, done.stdout, done.stderr) == (7, b"a\0\xff", "b\n")


def test_arguments_stay_text(unclone):
    words = ["$(id)", "a b", "[x,y]", "{}", "--", "--help", ""]
    assert unclone("run", "base", "--", "printf", "<%s>", *words) == f"<{'><'.join(words)}>"


def test_a_missing_program_is_127(unclone):
    assert "nosuch: command not found" in unclone.fails(127, "run", "base", "--", "nosuch")


def test_output_arrives_while_the_command_runs(unclone):
    with unclone.start("run", "base", "--", "sh", "-c", "echo early; sleep 600") as process:
        assert process.stdout.readline() == b"early\n"
        process.terminate()
    eventually(lambda: not unclone.leftovers(), "the sandbox is gone")


def test_base_has_what_it_promises(unclone):
    script = "python3 -c 'import numpy'; node -e 0; git --version; curl -V; openssl version; ssh -V"
    assert (
        shell(unclone, f"({script}) >/dev/null; whoami; sudo whoami", "-u", "user") == "user\nroot"
    )


def test_each_clone_has_its_own_disk(unclone):
    script = "ls /srv; echo x > /srv/mark; sync"
    assert [shell(unclone, script), shell(unclone, script)] == ["", ""]


def test_orphans_are_reaped_and_all_but_the_agent_are_in_the_workload(unclone):
    script = """
        orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!')
        timeout 30 sh -c "while [ -e /proc/$orphan ]; do sleep 0.1; done"
        cat /proc/self/cgroup /proc/1/cgroup"""
    assert shell(unclone, script).split() == ["0::/commands", "0::/.."]


def test_the_identity_is_consistent_and_new(unclone):
    script = """
        hostname; cat /etc/hostname; getent hosts "$(hostname)"
        cat /etc/machine-id /var/lib/dbus/machine-id /run/unclone/generation
        cat /proc/sys/net/ipv4/tcp_fastopen_key; date +%s"""
    first, second = (shell(unclone, script).splitlines() for _ in range(2))
    name, name_file, hosts, systemd, dbus, generation, _fast_open_key, now = second
    assert name == name_file
    assert hosts.split() == ["127.0.1.1", name]
    assert systemd == dbus
    assert re.fullmatch(r"[0-9a-f]{32}", systemd)
    assert re.fullmatch(r"[0-9a-f]{32} 2", generation)
    assert abs(int(now) - time.time()) < 10
    assert not set(first[:-1]) & set(second[:-1])
