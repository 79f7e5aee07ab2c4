"""Each guide runs from start to end, and prints what it shows."""

import pytest
from manual import ONLY_A_LOCAL_E2B, Shell, blocks, changed, example


@pytest.fixture
def sh(unclone, tmp_path):
    """Afterwards the daemon and its settings are gone, as guides change them."""
    yield Shell(unclone, tmp_path)
    unclone.api().remove_all()
    unclone("shutdown")
    (unclone.home / "config.toml").unlink(missing_ok=True)


def shown_output(guide):
    return "".join(blocks(guide, "text")).splitlines()


@pytest.mark.parametrize("guide", ["agent-code", "rl-rollout"])
def test_a_guides_program_prints_what_is_shown_and_leaves_nothing(sh, unclone, guide):
    snapshots = {snapshot["id"] for snapshot in unclone.json("snapshot", "ls")}
    sh.write("guide.py", "\n".join(blocks(guide, "python")))
    assert sh("python3 guide.py") == shown_output(guide)
    assert unclone.json("ls") == []
    assert {snapshot["id"] for snapshot in unclone.json("snapshot", "ls")} == snapshots


def test_a_program_for_e2b_runs_unchanged(sh, unclone):
    listen, point, run = blocks("move-from-e2b", "sh")
    sh.write("app.py", example("move-from-e2b", "from e2b import"))
    output = sh(changed(listen, "8080", "0") + point + ONLY_A_LOCAL_E2B + run)
    assert output == shown_output("move-from-e2b")
    assert unclone.json("ls") == []


def test_a_member_uses_the_teams_server_over_tls_until_her_key_is_removed(sh, unclone):
    def local(text):
        text = text.replace("~/.local/state/unclone", str(unclone.home))
        return text.replace("sandboxes.example.com", "localhost")

    def key_ids():
        return {key["id"] for key in unclone.json("key", "ls")}

    earlier_keys = key_ids()
    prepare, certify, make_key, connect, remove_key = map(local, blocks("team-server", "sh"))
    sh(prepare + certify)
    settings = changed(local(example("team-server", "tls_cert")), "0.0.0.0:8443", "127.0.0.1:0")
    (unclone.home / "config.toml").write_text(settings)
    # Any other tenant would wait for a bake of its own.
    sh(changed(make_key, "--tenant alice", "--tenant default"))

    sh.write("server.crt", (unclone.home / "server.crt").read_text())
    port = unclone.api()("GET", "/listener")["url"].rpartition(":")[2]
    connect = changed(connect, "8443", port)
    assert sh(connect) == ["hello from the server"]

    [its_id] = key_ids() - earlier_keys
    sh(remove_key, key_id=its_id)
    variables = connect.partition("\n\n")[0]
    [refusal] = sh(f"{variables}\n! unclone ls 2>&1")
    assert "key" in refusal
    assert [sandbox["state"] for sandbox in unclone.json("ls")] == ["running"]
