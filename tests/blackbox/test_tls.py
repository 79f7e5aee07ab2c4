"""TLS servers that were listening before the capture."""

import pytest
from talking import ask, put, start

pytestmark = pytest.mark.slow

SERVERS = {"python": 4431, "node": 4433, "libssl": 4435}
WITH_OWN_KEYS = {"python": 4432, "node": 4434}
BY_SESSION_ID = "-tls1_2 -no_ticket"


def connect(box, port, options):
    """Whether the session was resumed."""
    said = box.sh(
        f"printf 'GET / HTTP/1.0\\r\\n\\r\\n' |"
        f"openssl s_client -connect 127.0.0.1:{port} -ign_eof {options} || true"
    )
    assert "Cipher is" in said, said
    return "Reused, " in said


def resumes(issuer, other, port, options=""):
    connect(issuer, port, f"{options} -sess_out /run/session")
    other.write("/run/session", issuer.read("/run/session"))
    return connect(other, port, f"{options} -sess_in /run/session")


@pytest.fixture(scope="module")
def family(unclone):
    api = unclone.api()
    parent = api.create()
    parent.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-keyout /run/tls.pem -out /run/tls.pem"
    )
    put(parent, "tls_servers.py", "tls_servers.js")
    parent.start(
        ["openssl", "s_server", "-www", "-cert", "/run/tls.pem", "-accept", "127.0.0.1:4435"]
    )
    start(parent, "python", "python3 /srv/tls_servers.py")
    start(parent, "node", "node /srv/tls_servers.js")
    for server in ("python", "libssl"):
        connect(parent, SERVERS[server], f"{BY_SESSION_ID} -sess_out /run/{server}.session")
    modes = ("identical", "fresh", "replay")
    yield {"parent": parent} | {mode: parent.fork(2, identity=mode) for mode in modes}
    api.remove_all()


@pytest.mark.parametrize("version", ["-tls1_2", "-tls1_3"])
@pytest.mark.parametrize("port", SERVERS.values(), ids=SERVERS)
def test_a_ticket_is_good_only_where_it_was_issued(family, port, version):
    one, other = family["fresh"]
    assert resumes(one, one, port, version)
    assert not resumes(one, other, port, version)
    assert not resumes(one, family["parent"], port, version)
    assert not resumes(*family["replay"], port, version)
    assert resumes(*family["identical"], port, version)


@pytest.mark.parametrize("port", WITH_OWN_KEYS.values(), ids=WITH_OWN_KEYS)
def test_ticket_keys_that_the_program_set_are_left_alone(family, port):
    assert resumes(*family["fresh"], port)


@pytest.mark.parametrize("server", ["python", "libssl"])
def test_a_session_from_before_the_capture_is_not_resumed_from_the_cache(family, server):
    options = f"{BY_SESSION_ID} -sess_in /run/{server}.session"
    assert connect(family["identical"][0], SERVERS[server], options)
    assert not connect(family["fresh"][0], SERVERS[server], options)
    assert resumes(family["fresh"][0], family["fresh"][0], SERVERS[server], BY_SESSION_ID)


def test_a_cluster_worker_that_starts_after_the_restore_has_its_clones_keys(family):
    one, other = family["fresh"]
    connect(one, 4436, "-sess_out /run/earlier")
    for clone in (one, other):
        ask(clone, "node")
    assert connect(one, 4436, "-sess_in /run/earlier")
    assert not resumes(one, other, 4436)


def test_the_servers_count_as_covered(family):
    assert family["fresh"][0].record["uncovered"] == []
