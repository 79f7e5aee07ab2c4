"""A node whose database fails over to a standby."""

import contextlib
import secrets

import postgres
import pytest
import s3
from harness import Unclone, eventually

pytestmark = [
    pytest.mark.slow,
    pytest.mark.single_host,
    pytest.mark.skipif(not postgres.programs(), reason="PostgreSQL is not installed"),
]


def test_a_node_passes_a_standby_over_and_follows_its_promotion(tmp_path):
    (tmp_path / "s3").mkdir()
    (tmp_path / "master.key").write_text(secrets.token_hex(32))
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(s3.seaweed(tmp_path / "s3"))
        primary = stack.enter_context(contextlib.closing(postgres.Postgres()))
        standby = stack.enter_context(contextlib.closing(postgres.Postgres(standby_of=primary)))
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.sql("SELECT pg_reload_conf()")
        node = stack.enter_context(contextlib.closing(Unclone(tmp_path / "home")))
        node.env |= s3.CREDENTIALS | {
            "UNCLONE_DATABASE_URL": f"{standby.url()},{primary.folder}",
            "UNCLONE_S3_URL": f"http://127.0.0.1:{port}/test/fleet",
            "UNCLONE_MASTER_KEY_FILE": str(tmp_path / "master.key"),
            "UNCLONE_NODE_LISTEN": "127.0.0.1:0",
            "no_proxy": "*",
        }
        api = node.api()
        before = api("POST", "/keys")["id"]
        daemon = node.daemon()

        primary.crash()
        api.refused("503 unavailable", "POST", "/keys")
        assert standby.sql("SELECT pg_promote()") == "t"
        eventually(lambda: api.attempt("GET", "/health").is_success, "the database is back")
        after = api("POST", "/keys")["id"]
        assert [key["id"] for key in api("GET", "/keys")["items"]] == [before, after]
        assert node.daemon() == daemon
