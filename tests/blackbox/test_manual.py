"""The manual: its examples run as they are written, and what it names exists.

test_guides.py runs the guides, test_clients.py the example of the Python client, and
fleet/test_chart.py that of the chart.
"""

import contextlib
import functools
import json
import re
import secrets
import shutil
import subprocess
import sys

import httpx
import pytest
from back_end import SLOWNESS
from harness import PROGRAM, ROOT, Unclone, eventually
from lab import Lab
from manual import (
    FENCED,
    ONLY_A_LOCAL_E2B,
    PAGES,
    Shell,
    blocks,
    changed,
    example,
    section,
    text_of,
)

from api import SPEC, Sandbox

LINK = re.compile(r"\]\((?!https?:)([^)]+)\)")
PATH = re.compile(r"(src|guest|tests|scripts|deploy|docs|drivers|clients)/[\w./-]*")
CALL = re.compile(r"(?:^|\$\(|-- |sudo |=\S+ |build/)(?:unclone|scripts/run) (.*)", re.MULTILINE)
SETTING = re.compile(r"\bsettings?\s+`(\w+)")
VARIABLE = re.compile(r"\bUNCLONE_(?!TEST_|FUZZ_)(\w+)")
ROUTE = re.compile(r"`(GET|PUT|POST|DELETE) (/(?:v1|ports)[^`]*)`")
# Those of other programs, and those of Unclone's that are no setting.
OTHER_CALLS = {"env -i"}
OTHER_OPTIONS = {"--permission", "--link", "--checksum", "--mount=type=ssh"}
OTHER_VARIABLES = {"HOME", "CONFIG", "URL", "API_KEY", "CA_CERT", "RESTORE", "PACKAGES_INSTALLED"}
OTHER_VARIABLES |= {"HOOKS"}
HEADER_MACROS = {"REFILL", "WIPE", "FRESH_ONLY"}
APP = """
import http.server, random

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(random.random()).encode())

http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="the example uses jq")


def spans(text):
    """What stands between backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCED.sub("", text))]


def column(text, number):
    """The spans in that column of its tables."""
    rows = [re.split(r"(?<!\\)\|", line) for line in text.splitlines() if line.startswith("|")]
    return [span for row in rows for span in spans(row[number])]


@functools.cache
def offered(*words):
    return subprocess.check_output([PROGRAM, "--complete", *words], text=True).split()


def commands_below(*words):
    below = [path for word in offered(*words, "") for path in commands_below(*words, word)]
    return below or [words]


def settings():
    flags = set(offered("serve", "--")) - {"--help", "--config", "--detached"}
    return {flag[2:].replace("-", "_") for flag in flags}


def unknown_words(call):
    """The commands and options that the program lacks, in what follows "unclone"."""
    own = re.split(r" -- | \| |[;)#>&]", re.sub(r"'[^']*'", "", call))[0]
    path = []
    for word in own.split():
        if not offered(*path, "") or not re.fullmatch(r"[a-z][a-z-]*", word):
            break
        if word not in offered(*path, ""):
            return [word]
        path.append(word)
    used = re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", own)
    used += [f"-{letter}" for group in re.findall(r"[ \[]-([a-z]+)", own) for letter in group]
    return [option for option in used if option not in offered(*path, "-")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_kind_of_name_that_is_checked_is_found_on_some_page():
    """One page may have none, so a pattern that finds nothing would pass on all."""
    text = "".join(page.read_text() for page in PAGES)
    assert any(map(PATH.match, spans(text)))
    for pattern in (LINK, CALL, SETTING, VARIABLE, ROUTE):
        assert pattern.search(text), pattern


@each_page
def test_links_and_paths_lead_somewhere(page):
    for link in LINK.findall(FENCED.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for span in spans(page.read_text()):
        if path := PATH.match(span):
            assert (ROOT / path[0]).exists(), span


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((docs/.*?)\)", section("README", "Manual"))
    assert sorted(ROOT / path for path in listed) == PAGES[1:]


@each_page
def test_the_commands_and_options_that_it_names_exist(page):
    text = page.read_text()
    scripts = [block for language, block in FENCED.findall(text) if language == "sh"]
    calls = CALL.findall("\n".join(scripts + spans(text)))
    calls += [span for span in spans(text) if span.split()[0] in offered("") and " -" in span]
    assert [call for call in calls if unknown_words(call) and call not in OTHER_CALLS] == []

    options = {option for path in commands_below() for option in offered(*path, "-")}
    alone = {span.split()[0] for span in spans(text) if re.match(r"--\w", span)}
    assert alone - options - OTHER_OPTIONS == set()


def generate_reference(*options):
    command = [sys.executable, ROOT / "scripts/lib/reference.py", "--program", PROGRAM, *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_generated_pages_are_current():
    done = generate_reference("--check")
    assert done.returncode == 0, done.stderr
    headings = re.findall(r"^## (.*)", text_of("commands"), re.MULTILINE)
    assert {tuple(heading.split()) for heading in headings} == set(commands_below())
    assert set(column(text_of("settings"), 1)) == settings()


def test_a_stale_page_is_reported_and_written_again(tmp_path):
    edits = {"commands": "How many children", "settings": "Also serve TCP", "limits": "`count`"}
    for name, words in edits.items():
        (tmp_path / f"{name}.md").write_text(changed(text_of(name), words, "stale"))
    done = generate_reference("--pages", tmp_path, "--check")
    assert (done.returncode, re.findall(r"(\w+)\.md", done.stderr)) == (1, list(edits))
    assert generate_reference("--pages", tmp_path).returncode == 0
    assert [(tmp_path / f"{name}.md").read_text() for name in edits] == [*map(text_of, edits)]

    (tmp_path / "settings.md").write_text(changed(text_of("settings"), "| `listen` |", "| |"))
    assert "['listen']" in generate_reference("--pages", tmp_path).stderr


@each_page
def test_the_settings_variables_and_routes_that_it_names_exist(page):
    text = page.read_text()
    assert set(SETTING.findall(text)) - settings() == set()
    variables = set(VARIABLE.findall(text))
    assert variables - {name.upper() for name in settings()} <= OTHER_VARIABLES | HEADER_MACROS
    for method, path in ROUTE.findall(text):
        route = re.sub("^/ports", "/v1/sandboxes/{id}/ports", path).replace("PORT", "{port}")
        assert method.lower() in SPEC["paths"][route]


def test_the_table_of_errors_is_whole():
    codes = SPEC["components"]["schemas"]["Problem"]["properties"]["code"]["enum"]
    assert sorted(column(section("api", "Errors"), 2)) == sorted(codes)


@pytest.fixture
def empty(tmp_path):
    """A home with nothing in it, for commands that only read a file."""
    with contextlib.closing(Unclone(tmp_path / "home")) as unclone:
        yield unclone


def toml_of(*names):
    return [text for name in names for text in blocks(name, "toml")]


def test_its_files_of_settings_are_accepted(empty, tmp_path):
    key, file = tmp_path / "master.key", tmp_path / "config.toml"
    key.write_text(secrets.token_hex(32))
    # With no daemon, this command reads the settings and does nothing more.
    for text in toml_of("settings", "operating", "store", "fleet"):
        file.write_text(text.replace("/etc/unclone/master.key", str(key)))
        empty("shutdown", env={"UNCLONE_CONFIG": str(file)})
    file.write_text("lisen = 1")
    assert "lisen" in empty.fails(2, "shutdown", env={"UNCLONE_CONFIG": str(file)})


def test_its_template_files_are_accepted(empty, tmp_path):
    def complaint_about(text):
        """The secret is refused after the file has been read, and before a build begins."""
        file = empty.recipe(text if text.startswith("name") else f'name = "part"\n{text}')
        return empty.fails(2, "template", "build", file, "--secret", "wrong")

    (tmp_path / "app.py").touch()
    (tmp_path / "compose.yaml").touch()
    (tmp_path / "app").mkdir()
    (tmp_path / "app/Dockerfile").touch()
    texts = toml_of("templates", "images", "programs", "code-interpreter", "move-from-e2b")
    texts += toml_of("dockerfiles", "docker")
    for text in [*texts, example("scanning", "allow_secrets")]:
        assert "a secret is given as" in complaint_about(text), text
    assert "cpsu" in complaint_about("cpsu = 1")


def test_the_table_of_template_keys_is_whole(empty):
    complaint = empty.fails(2, "template", "build", empty.recipe("no_such_thing_at_all = 1"))
    known = re.search("the keys here are (.*)", complaint)[1].split(", ")
    listed = [key.strip("[]") for key in column(section("templates", "Keys"), 1)]
    assert sorted(listed) == sorted(known)


def test_its_rule_for_the_scan_finds_a_key(empty, tmp_path):
    rules, image = tmp_path / "rules.toml", tmp_path / "vm.mem"
    rules.write_text(example("scanning", "[[rule]]"))
    image.write_text("found: acme_5f2c9a71d3e8b640c1a7e94b08d6f235\n")
    done = empty.attempt("scan", image, "--rules", rules, "--json")
    assert done.returncode == 1, done.stderr
    assert [finding["kind"] for finding in json.loads(done.stdout)] == ["acme-key"]


@pytest.fixture(scope="module")
def port(unclone, tmp_path_factory):
    """The shared daemon's, which is any that is free in place of 8080."""
    unclone("ls")
    shell = Shell(unclone, tmp_path_factory.mktemp("listen"))
    shell(changed(example("operating", "UNCLONE_LISTEN"), "8080", "0"))
    return httpx.URL(unclone.api()("GET", "/listener")["url"]).port


@pytest.fixture
def sh(unclone, port, api, tmp_path):
    return Shell(unclone, tmp_path)


def sandbox(api, its_id):
    return Sandbox(api, api("GET", f"/sandboxes/{its_id}"))


def test_the_quick_starts_give_forks_the_parents_file_and_ids_of_their_own(sh, api):
    sh.write("start.py", example("README", "from unclone import"))
    answer, *lines = sh(example("README", "unclone fork") + "python3 start.py")
    notes, machine_ids = lines[::2], set(lines[1::2])
    assert (answer, notes) == ("42", ["hello"] * 4)
    assert re.fullmatch("[0-9a-f]{128}", "".join(machine_ids))
    assert api.ids() == []


def test_a_sandboxs_life_leaves_its_forks_and_its_checkpoint(sh, api):
    sh.write("project/setup.py", "open('/srv/done', 'w').write('set up')")
    *children, mark = sh(example("sandboxes", "unclone rollback") + "echo $mark")
    assert len(children) == 8
    assert sorted(api.ids()) == sorted(children)
    assert sandbox(api, children[-1]).sh("cat /srv/done") == "set up"
    api("DELETE", f"/snapshots/{mark}")


def test_secrets_reach_a_command_and_each_child_and_are_replaced(sh, api):
    token, new_token, *keys = (secrets.token_hex(16) for _ in range(6))
    sh.write("token.txt", token)
    for number, key in enumerate(keys, 1):
        sh.write(f"keys/{number}.txt", key)
    script = example("secrets", "unclone secret set") + "echo $id"
    shown, *children, parent = sh(script, NEW_TOKEN=new_token)
    assert shown == token
    for child, key in zip(children, keys, strict=True):
        assert sandbox(api, child).read("/run/secrets/key") == key.encode()
    assert sandbox(api, children[0]).read("/run/secrets/token") == token.encode()
    assert sandbox(api, parent).read("/run/secrets/token") == new_token.encode()
    assert sandbox(api, parent).record["secrets"] == ["token"]


@pytest.mark.slow
@needs_jq
def test_curl_runs_a_command_as_a_tenant(sh, api, port):
    output = sh(changed(example("api", "curl"), "8080", str(port)))
    first, *_, last = map(json.loads, output)
    assert first["process"]["command"] == ["uname", "-a"]
    assert last == json.loads(example("api", '"type":"exit"').splitlines()[-1])
    assert [sandbox(api, one).record["tenant"] for one in api.ids()] == ["acme"]


def test_a_server_is_reached_by_a_login_link_a_url_and_a_tunnel(sh):
    def status_of(address):
        """On loopback, as not every resolver knows the subdomains of localhost."""
        url = httpx.URL(address)
        options = {"headers": {"Host": url.netloc.decode()}, "timeout": 60 * SLOWNESS}
        return httpx.get(url.copy_with(host="127.0.0.1"), trust_env=False, **options).status_code

    script = changed(example("ports", "port-forward"), "9000:8000", "0:8000")
    with sh.start(changed(script, "unclone port-forward", "exec unclone port-forward")) as shell:
        _, login, public, tunnel = (shell.stdout.readline().strip() for _ in range(4))
        assert re.fullmatch(r"http://8000-sb-[0-9a-f]+\.localhost:\d+", public)
        eventually(lambda: status_of(public) == 200, "the server listens")
        assert httpx.codes.is_redirect(status_of(login))
        assert status_of("http://" + tunnel.removesuffix(" -> 8000")) == 200


def test_e2bs_sdk_forks_children_with_boot_ids_of_their_own(sh, api):
    sh.write("forks.py", example("e2b", "from e2b import"))
    output = sh(example("e2b", "unclone env") + ONLY_A_LOCAL_E2B + "python3 forks.py")
    assert len({line for line in output if re.fullmatch("[0-9a-f-]{36}", line)}) == 4
    assert api.ids() == []


@needs_jq
@pytest.mark.slow
def test_the_template_is_built_by_curl_and_its_clones_draw_their_own_values(sh, unclone, port):
    # Packages need a mirror, so this app does without Flask.
    recipe = example("templates", 'name = "api"')
    sh.write("api.toml", changed(recipe, 'packages = ["python3-flask"]\n', ""))
    sh.write("app.py", APP)
    remote = {"UNCLONE_URL": f"http://127.0.0.1:{port}"}
    remote["UNCLONE_API_KEY"] = unclone("key", "create")
    log = sh(example("templates", "curl -N"), **remote)
    assert json.loads(log[-1])["type"] == "template", log
    draws = {float(unclone("run", "api", "--", "curl", "-sf", "localhost:8000")) for _ in range(2)}
    assert len(draws) == 2


def test_a_snapshot_is_exported_and_imported(sh, box):
    box.write("/srv/note", b"moved")
    [arrived] = sh(example("store", "snapshot export"), id=box.id)
    assert (sh.folder / "warm.unclone.key").exists()
    (sh.folder / "warm.unclone").unlink()
    assert box.api.create(snapshot=arrived).read("/srv/note") == b"moved"


def test_the_master_key_is_rotated_into_a_command(own_unclone, tmp_path):
    sh, key = Shell(own_unclone, tmp_path), own_unclone.home / "master.key"
    old = key.read_bytes()
    sh.add_program("kms-get", f"echo {secrets.token_hex(32)}")
    sh(example("store", "rotate-key"))
    assert key.read_bytes() != old
    assert "master key" in own_unclone.attempt("ls").stderr
    sh("unclone snapshot verify", UNCLONE_MASTER_KEY_COMMAND="kms-get unclone")


def test_egress_rules_are_given_and_replaced(own_unclone, tmp_path):
    with Lab(tmp_path) as lab, contextlib.closing(own_unclone):
        lab.take_in(own_unclone)
        create, changes = example("network", "unclone network").split("\n", 1)
        output = Shell(own_unclone, tmp_path)(
            f"{create}\nunclone network $id\n{changes}unclone rm $id"
        )
    assert [json.loads(text) for text in re.findall("{.*?}", "".join(output))] == [
        {"egress": "off", "allow": ["example.com", "*.example.org"], "deny": []},
        {"egress": "off", "allow": [], "deny": []},
        {"egress": "open", "allow": [], "deny": ["203.0.113.0/24"]},
    ]


def test_the_table_of_metrics_is_whole(box):
    served = re.findall(r"^# TYPE (\w+)", box.api("GET", "/metrics").decode(), re.MULTILINE)
    table = column(section("operating", "Watching"), 1)
    assert {span for span in table if span.startswith("unclone_")} == set(served)
