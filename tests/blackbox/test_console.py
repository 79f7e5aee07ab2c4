"""The console in a real browser, on real VMs. Any request to another origin fails a test."""

import json
import os
import re
import time
from datetime import datetime

import chromium
import pytest
from back_end import SLOWNESS
from harness import eventually
from playwright.sync_api import expect

import oci
from api import Api

pytestmark = pytest.mark.single_host

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium.launch() as launched:
        yield launched


@pytest.fixture(scope="module")
def owner(unclone):
    return unclone.api()


@pytest.fixture(scope="module")
def shared(owner):
    return owner.create(name="shared", labels={"note": MARKUP})


@pytest.fixture
def open_console(browser):
    opened = []

    def open_link(link):
        opened.append(chromium.Console(browser, link))
        return opened[-1]

    yield open_link
    for tab in opened:
        tab.close()


@pytest.fixture
def console(unclone, owner, shared, open_console):
    tab = open_console(unclone("console"))
    expect(tab.row("shared")).to_be_visible()
    yield tab
    owner.remove_all(but=shared)


def expect_no_markup(console):
    expect(console.page.locator("main img, main script, main iframe")).to_have_count(0)


def test_a_link_logs_in_once_and_leaves_no_trace(console, open_console):
    assert console.page.url == f"{console.origin}/console/#/"
    assert console.profile.cookies() == []
    stranger = open_console(console.link).page
    expect(stranger.get_by_text("This link has been used")).to_be_visible()
    expect(stranger.get_by_text("unclone console")).to_be_visible()

    console.page.reload()
    expect(console.row("shared")).to_contain_text("running")
    token = console.page.evaluate("localStorage.getItem('unclone.token')")
    console.press("Log out")
    expect(console.page.get_by_role("heading", name="Log in to Unclone")).to_be_visible()
    Api(url=console.origin, key=token).refused("401 unauthenticated", "GET", "/capacity")


def test_the_tree_checkpoints_rolls_back_forks_parks_and_removes(console, owner):
    keys = console.page.keyboard
    console.press("New sandbox", console.page.locator("header"))
    console.answer("Create", Name="parent")
    expect(console.row("parent")).to_have_attribute("aria-selected", "true")
    files = "/sandboxes/parent/files"

    console.tree.press("c")
    console.answer("Checkpoint")
    expect(console.row("checkpoint")).to_have_attribute("aria-level", "3")
    owner("PUT", files, content=b"later", params={"path": "/later"})
    keys.press("ArrowDown")
    keys.press("r")
    console.answer("Roll back")
    owner.refused("404 not_found", "GET", files, params={"path": "/later"})

    keys.press("ArrowLeft")
    keys.press("f")
    console.answer("Fork", Labels="role=child")
    [child] = owner.ids(label="role=child")
    expect(console.row(child)).to_have_attribute("aria-level", "3")
    console.select(child)
    console.press("Park")
    console.answer("Park")
    expect(console.row(child)).to_contain_text("parked")

    keys.press("/")
    keys.type("role=child\n")
    expect(console.row("shared")).to_have_count(0)
    keys.press("Delete")
    keys.press("Enter")  # The focus is on Cancel.
    expect(console.dialog).to_have_count(0)
    assert child in owner.ids()
    keys.press("Delete")
    console.answer("Remove")
    expect(console.page.get_by_text("Nothing matches")).to_be_visible()
    assert child not in owner.ids()


def test_the_terminal_keeps_its_input_in_order_and_its_shell_while_hidden(console, shared):
    console.visit("sandboxes/shared/terminal")
    digits = "".join(map(str, range(60)))
    console.type(f"kept={digits}; echo $kept > /typed; echo done$((6 * 7)) '{MARKUP}'")
    expect(console.screen).to_contain_text(f"done42 {MARKUP}")
    assert shared.read("/typed").decode() == digits + "\n"
    expect_no_markup(console)

    assert "/v1/events" in console.open_paths()
    console.set_hidden(True)
    eventually(lambda: not console.open_paths(), "the hidden tab holds no connection")
    console.set_hidden(False)
    console.type("echo length ${#kept}")
    expect(console.screen).to_contain_text(f"length {len(digits)}")
    assert console.screen.inner_text().count("done42") == 1
    console.type("exit 3")
    expect(console.page.get_by_text("The shell has ended: exit 3")).to_be_visible()


def test_files_go_up_and_down_whole_and_are_shown_only_as_text(console, shared):
    page, content = console.page, os.urandom(300_000)
    name, script = f"{MARKUP} &#%?.html", b"<script>alert(1)</script>"
    shared.write(f"/srv/files/{name}", script)
    shared.sh(r"printf odd > /srv/files/$'not\xffutf8'")
    expect(console.row("shared")).to_contain_text(f"note={MARKUP}")
    expect_no_markup(console)

    console.visit("sandboxes/shared/files/srv/files")
    upload = {"name": "data.bin", "mimeType": "text/html", "buffer": content}
    page.locator("input[type=file]").set_input_files(upload)
    expect(console.record("data.bin")).to_contain_text("293 KiB")
    assert shared.read("/srv/files/data.bin") == content
    page.locator("input[type=file]").set_input_files(upload | {"buffer": b"other"})
    expect(console.dialog).to_contain_text("Replace 1 file?")
    console.press("Cancel")
    for shown, expected in (("data.bin", content), ("not\ufffdutf8", b"odd")):
        with page.expect_download() as download:
            console.press("Download", console.record(shown))
        assert download.value.path().read_bytes() == expected

    page.get_by_role("link", name=name).click()
    expect(page.get_by_label("Content")).to_have_text(script.decode())
    expect_no_markup(console)
    page.get_by_role("link", name="Changes").click()
    expect(console.record(f"/srv/files/{name}")).to_contain_text("added")
    expect_no_markup(console)


def test_a_tenant_sees_only_its_own_and_is_logged_out_with_its_key(
    unclone, owner, shared, open_console
):
    url = unclone("console").partition("/console/")[0]
    key = owner("POST", "/keys", {"tenant": "ada"})
    ada = Api(url=url, key=key["key"])
    console = open_console(ada("POST", "/logins")["url"])
    page = console.page
    expect(page.get_by_text("No sandboxes yet")).to_be_visible()
    expect(page.get_by_role("link", name="Keys")).to_have_count(0)
    for route, text in (
        (f"sandboxes/{shared.id}", "This sandbox is not here"),
        ("events", "There are no events"),
        ("capacity", "of the tenant ada"),
        ("audit", "Only for the host's owner"),
    ):
        console.visit(route)
        expect(page.get_by_text(text)).to_be_visible()
    owner("DELETE", f"/keys/{key['id']}")
    expect(page.get_by_text("Your login has ended")).to_be_visible()


def many_sandboxes(model, bake):
    """2,000 in 8 forks of 200 and a line of 400 forks, as the API would list them."""
    sandboxes, snapshots = [], [bake]
    for number in range(2000):
        if number and (number >= 1600 or number % 200 == 1):
            source = sandboxes[-1]
            fork = {"id": f"sn_{number:016x}", "kind": "fork", "source": source["id"]}
            snapshots.append(bake | fork | {"parent": source["snapshot"], "stored": False})
        own = {"id": f"sb_{number:016x}", "name": f"box-{number}", "labels": {}}
        sandboxes.append(model | own | {"snapshot": snapshots[-1]["id"]})
    return sandboxes, snapshots


def test_the_tree_is_quick_with_2000_sandboxes(console, owner, shared):
    page, model = console.page, shared.record
    sandboxes, snapshots = many_sandboxes(model, owner("GET", f"/snapshots/{model['snapshot']}"))
    first = json.dumps({"items": sandboxes[:1000], "next": "more"})
    second = json.dumps({"items": sandboxes[1000:], "next": None})
    page.route("**/v1/snapshots", lambda route: route.fulfill(json={"items": snapshots}))
    page.route(
        re.compile(r"/v1/sandboxes\?"),
        lambda route: route.fulfill(body=second if "after=" in route.request.url else first),
    )
    page.reload()
    expect(page.get_by_text("2,000 running")).to_be_visible()
    assert page.get_by_role("treeitem").count() < 50

    start = time.monotonic()
    console.tree.press("End")
    expect(console.row("box-1999")).to_be_in_viewport()
    page.get_by_label("Filter").fill("box-150")
    expect(console.row("box-1509")).to_be_attached()
    assert time.monotonic() - start < 5 * SLOWNESS
    assert page.get_by_role("treeitem").count() < 50


@pytest.mark.slow
def test_a_refusal_says_what_to_do_and_the_tree_follows_others_changes(console, owner):
    source = owner.create(name="source", secrets={"token": "a-secret-of-some-length"})
    mark = source.checkpoint()
    console.select(mark)
    console.press("Branch")
    console.press("Create")
    alert = console.dialog.get_by_role("alert")
    expect(alert).to_contain_text(re.compile("max_live = 1.*Raise the checkpoint's limit"))
    console.dialog.get_by_label("Raise the limit to 2").check()
    console.dialog.get_by_label("Name", exact=True).fill("source")
    console.press("Create")
    expect(alert).to_contain_text("is taken")
    assert owner("GET", f"/snapshots/{mark}")["policy"]["max_live"] == 1
    console.answer("Create", Name="branch")
    expect(console.row("branch").last).to_have_attribute("aria-level", "4")

    source.sh("cp /run/secrets/token /root/copy; sync")
    console.select("source")
    console.press("Checkpoint")
    console.answer("Checkpoint")
    expect(console.notices).to_contain_text("the secret 'token' is")
    console.press("Fork")
    console.press("Fork", console.dialog)
    expect(alert).to_contain_text("every copy would hold a secret")
    console.dialog.get_by_label("Allow a secret").check()
    console.answer("Fork", Copies="2")
    expect(console.row("2 branches")).to_be_visible()

    source.remove()
    expect(console.row(source.id)).to_contain_text("removed")
    console.select("2 branches")
    console.press("Remove all")
    console.answer("Remove")
    assert len(owner.ids()) == 2


@pytest.mark.slow
def test_an_expiry_stays_when_only_its_outcome_is_changed(console, owner):
    box = owner.create(ttl_seconds=5000)
    console.visit(f"sandboxes/{box.id}")
    console.press("Set expiry")
    console.dialog.get_by_label("Then").select_option("park")
    console.answer("Save")
    now = box.inspect()
    before, after = (datetime.fromisoformat(one["expires_at"]) for one in (box.record, now))
    assert now["on_expiry"] == "park"
    assert abs(after - before).total_seconds() < 60


@pytest.mark.slow
def test_the_terminal_finds_its_shell_after_a_reload_a_rollback_and_a_park(console, owner):
    box, page = owner.create(), console.page
    console.visit(f"sandboxes/{box.id}/terminal")
    console.type("step=1; echo set $step")
    expect(console.screen).to_contain_text("set 1")
    console.press("Checkpoint")
    console.answer("Checkpoint")
    expect(page.locator(".xterm textarea")).to_be_focused()
    mark = box.inspect()["snapshot"]
    page.reload()
    console.type("step=$((step + 1)); echo set $step")
    expect(console.screen).to_contain_text("set 2")

    page.get_by_role("link", name="Changes").click()
    expect(page.get_by_label("Since")).to_have_value(mark)
    box.write("/srv/new", b"")
    console.press("Compare again")
    expect(console.record("/srv/new")).to_contain_text("added")

    page.get_by_role("link", name="Terminal").click()
    expect(console.screen).to_contain_text("set 2")
    box.do("rollback", snapshot=mark)
    expect(console.screen).not_to_contain_text("set 2")
    console.type("echo back at $step")
    expect(console.screen).to_contain_text("back at 1")
    box.do("park")
    console.press("Resume it")
    console.answer("Resume")
    page.set_viewport_size({"width": 1000, "height": 600})
    rows = eventually(lambda: (n := console.screen.locator("> div").count()) < 28 and n, "it fits")
    console.type(f"until [ $(tput lines) = {rows} ]; do :; done; echo still at $step")
    expect(console.screen).to_contain_text("still at 1")
    page.keyboard.press("Control+Shift+ArrowUp")
    expect(page.get_by_role("link", name="Terminal")).to_be_focused()


@pytest.mark.slow
def test_a_guests_page_opens_on_its_own_origin_and_its_server_can_be_watched(console, shared):
    page = console.page
    shared.write("/srv/site/index.html", b"<h1>guest</h1>")
    shared.start(f"echo '{MARKUP}'; exec python3 -m http.server 8000 -d /srv/site")
    console.visit("sandboxes/shared/ports")
    with console.profile.expect_page() as opened:
        console.press("Open", console.record("8000"))
    guest = opened.value
    expect(guest.get_by_role("heading")).to_have_text("guest")
    assert guest.url.startswith("http://8000-sb-")
    assert guest.evaluate("[opener, localStorage.length, document.referrer]") == [None, 0, ""]
    console.press("Edit the rule")
    console.dialog.get_by_label("Public").check()
    console.answer("Save")
    assert shared.api("GET", f"{shared.path}/ports/8000")["public"]

    page.get_by_role("link", name="Processes").click()
    console.press("List all processes")
    expect(console.dialog).to_contain_text("python3 -m http.server")
    console.press("Close")
    server = console.record("http.server")
    console.press("Output", server)
    expect(console.dialog).to_contain_text(MARKUP)
    expect_no_markup(console)
    console.press("Close")
    console.press("Signal", server)
    console.answer("Send")
    expect(server).to_contain_text("signal 15")

    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("figure", name="Memory").locator("strong")).to_contain_text("MiB")
    page.get_by_role("link", name="Renewal").click()
    expect(console.record("The kernel's random generator")).to_contain_text("renewed")
    page.get_by_role("main").get_by_role("link", name="Events").click()
    expect(console.record("restore")).to_contain_text("create")


@pytest.mark.slow
def test_volumes_credentials_and_keys_are_made_used_and_removed(console, owner):
    page = console.page
    console.visit("volumes")
    console.press("New volume")
    console.answer("Create", Name="data")
    page.get_by_role("link", name="data").click()
    upload = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"uploaded"}
    page.locator("input[type=file]").set_input_files(upload)
    expect(console.record("a.txt")).to_be_visible()
    console.visit("credentials")
    console.press("New credential")
    console.answer("Save", Name="api", Variable="API_KEY", Hosts="one.test", Value="sk-0123456789")
    expect(console.record("one.test")).to_contain_text("API_KEY")

    console.visit("")
    console.press("New sandbox", page.locator("header"))
    console.dialog.get_by_text("More options").click()
    console.dialog.get_by_label("Mount the volume data").check()
    console.dialog.get_by_label("Grant the credential api").check()
    console.answer("Create", Name="user")
    assert owner("GET", "/sandboxes/user/files", params={"path": "/mnt/data/a.txt"}) == b"uploaded"
    assert owner("GET", "/sandboxes/user/credentials")["items"][0]["name"] == "api"
    owner("DELETE", "/sandboxes/user")

    console.visit("keys")
    console.press("New key")
    console.dialog.get_by_label("Tenant", exact=True).fill("grace")
    console.press("Create")
    key = console.dialog.locator("code").inner_text()
    assert Api(url=console.origin, key=key)("GET", "/capacity")["tenant"] == "grace"
    console.press("Close")
    for route, text in (("keys", "grace"), ("volumes", "data"), ("credentials", "one.test")):
        console.visit(route)
        console.press("Remove", console.record(text))
        console.answer("Remove")
        assert owner("GET", f"/{route}")["items"] == []


@pytest.mark.slow
def test_a_build_shows_its_log_as_it_runs_and_goes_on_behind_other_pages(console, owner):
    page = console.page
    log = page.get_by_role("log", name="Build log")
    console.visit("templates/build")
    page.get_by_label("Text").fill(
        f'name = "slow"\nrun = ["echo $((6 * 7))\'{MARKUP}\'; sleep 1h"]'
    )
    console.press("Build")
    expect(log).to_contain_text(f"42{MARKUP}")
    expect_no_markup(console)
    console.visit("templates")
    console.press("See the running build")
    console.press("Stop")
    expect(page.get_by_role("alert")).to_contain_text("You stopped it")

    page.get_by_label("Text").fill('name = "made"')
    console.press("Build")
    expect(page.get_by_text("Built made, generation 1")).to_be_visible(timeout=500_000)
    console.visit("templates")
    console.press("Builds", console.record("made"))
    expect(console.dialog).to_contain_text(
        owner("GET", "/templates/made/builds")["items"][0]["build"]
    )
    console.press("Close")
    console.press("Remove", console.record("made"))
    console.answer("Remove")
    expect(console.record("made")).to_have_count(0)


@pytest.mark.slow
def test_an_audit_runs_and_is_read(console):
    console.visit("audit")
    console.page.get_by_label("Clones").fill("2")
    console.press("Run the audit")
    expect(console.page.get_by_role("log", name="Progress")).not_to_be_empty()
    verdicts = console.record("boot_id").get_by_role("cell")
    expect(verdicts.last).to_have_text("unique 2", timeout=500_000)
    expect(verdicts.nth(1)).to_have_text("shared 1")


@pytest.mark.slow
def test_a_pasted_dockerfile_becomes_a_template(own_unclone, open_console, tmp_path):
    with oci.registry(tmp_path, private=False) as registry:
        api = own_unclone.api(registries=registry.host, insecure_registries=registry.host)
        image = registry.push(oci.busybox()).removeprefix("docker://")
        console = open_console(own_unclone("console"))
        console.visit("templates/build")
        console.press("Dockerfile")
        console.page.get_by_label("Name").fill("pasted")
        console.page.get_by_label("Text").fill(f"FROM {image}\nRUN echo grüße > /made")
        console.press("Build")
        expect(console.page.get_by_text("Built pasted")).to_be_visible(timeout=500_000)
    assert api.create(template="pasted").read("/made").decode() == "grüße\n"


@pytest.mark.slow
def test_the_page_says_that_the_daemon_is_down_and_goes_on_after_it(own_unclone, open_console):
    port = own_unclone("console").split("/")[2].split(":")[1]
    box = own_unclone.api(listen=port).create()
    console = open_console(own_unclone("console"))
    page = console.page
    expect(console.row(box.id)).to_be_visible()
    console.visit(f"sandboxes/{box.id}/terminal")
    console.type("kept=yes; echo set $kept")
    expect(console.screen).to_contain_text("set yes")
    own_unclone("shutdown")
    expect(page.get_by_role("alert")).to_contain_text("unclone console")

    api = own_unclone.api()
    expect(page.get_by_text("Connected", exact=True)).to_be_visible()
    console.type("echo still $kept")
    expect(console.screen).to_contain_text("still yes")
    api("POST", "/volumes", {"name": "after-the-restart"})
    console.visit("events")
    expect(console.record("after-the-restart")).to_be_visible()
