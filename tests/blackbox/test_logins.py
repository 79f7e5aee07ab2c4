"""How a browser gets into the console, and what the daemon does for it."""

import contextlib

import httpx
import pytest

from api import Api

pytestmark = pytest.mark.single_host


def log_in(link):
    url, _, code = link.partition("/console/#login=")
    token = Api(url=url)("POST", "/logins/redeem", {"code": code})["token"]
    return Api(url=url, key=token), code, token


def test_a_link_works_once_and_neither_it_nor_its_token_is_kept(unclone):
    link = unclone("console")
    assert link.startswith("http://127.0.0.1:")
    login, code, token = log_in(link)
    assert login("GET", "/capacity")["owner"]
    for spent in (code, token):
        login.refused("401 unauthenticated", "POST", "/logins/redeem", {"code": spent})
    url, _, unopened = unclone("console").partition("/console/#login=")
    Api(url=url, key=unopened).refused("401 unauthenticated", "GET", "/capacity")
    kept = b"".join(
        path.read_bytes() for name in ("catalog*", "*.log") for path in unclone.home.glob(name)
    )
    assert b"logins" in kept
    assert not [text for text in (code, token, unopened) if text.encode() in kept]


def test_a_login_has_its_makers_rights_but_for_links_and_host_folders(unclone, tmp_path):
    owner = log_in(unclone("console"))[0]
    owner.refused("403 forbidden", "POST", "/logins")
    mount = {"host_folder": str(tmp_path), "path": "/host"}
    owner.refused("403 forbidden", "POST", "/sandboxes", {"template": "base", "volumes": [mount]})
    key = owner("POST", "/keys", {"tenant": "ada"})
    url = owner("GET", "/listener")["url"]
    ada = log_in(Api(url=url, key=key["key"])("POST", "/logins")["url"])[0]
    assert ada("GET", "/capacity")["tenant"] == "ada"
    ada.refused("403 forbidden", "GET", "/keys")
    owner("DELETE", f"/keys/{key['id']}")
    ada.refused("401 unauthenticated", "GET", "/capacity")


def test_logging_out_ends_a_login_and_its_streams(unclone):
    first, second = (log_in(unclone("console"))[0] for _ in range(2))
    with first.lines("GET", "/events") as events:
        first("DELETE", "/logins")
        with contextlib.suppress(httpx.ReadError, httpx.RemoteProtocolError):
            list(events)
    first.refused("401 unauthenticated", "GET", "/capacity")
    second("GET", "/capacity")
    unclone("console", "--logout")
    second.refused("401 unauthenticated", "GET", "/capacity")


def test_logins_end_with_a_listener_that_was_opened_for_them(unclone):
    link = unclone("console")
    login = log_in(link)[0]
    port = httpx.URL(link).port
    assert "already" in unclone.fails(2, "console", "--port", str(port % 65535 + 1))
    unclone("shutdown")
    assert httpx.URL(unclone("console", "--port", str(port))).port == port
    login.refused("401 unauthenticated", "GET", "/capacity")


def test_the_page_is_served_at_no_guests_origin(unclone):
    url = unclone("console").partition("#")[0]
    with httpx.Client(trust_env=False) as browser:
        page = browser.get(url)
        assert page.headers["content-type"].startswith("text/html")
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert browser.get(url + "..%2fcatalog.db").status_code == 404
        guests = {"Host": "8000-sb-0123456789abcdef.localhost"}
        assert browser.get(url, headers=guests).status_code == 401


@pytest.mark.slow
def test_an_audit_runs_through_the_api_one_at_a_time(api):
    with api.lines("POST", "/audit", {"clones": 2}) as lines:
        assert next(lines)["type"] == "progress"
        api.refused("429 busy", "POST", "/audit")
        modes = list(lines)[-1]["report"]["modes"]
    shared = {
        mode: {
            name: one for name, one in modes[mode]["probes"].items() if one["verdict"] == "shared"
        }
        for mode in modes
    }
    assert "getrandom" in shared["bare"]
    assert shared["unclone"] == {}
