"""Builds from users' images through the API: secrets, the cache, generations and refusals.

Boots are dear, so the tests with VMs follow one template through its life, in this file's order.
"""

import base64
import contextlib
import json
import os
import shutil
import socket
import sqlite3
import tarfile
import types

import pytest
from harness import data_of, eventually, flip_a_byte

import oci
from api import Api, Sandbox

TOKEN = "kept-from-every-layer-4711"
SECRETS = {"token": TOKEN, "registry": oci.CREDENTIALS}
STEPS = [
    '"cat /proc/sys/kernel/random/uuid > first; id -u >> first"',
    """{ secrets = ["token"], command = '''
cat /run/secrets/token; echo; base64 /run/secrets/token; wc -c < /run/secrets/token > length
setsid sleep 4711 >/dev/null 2>&1 &
until pidof sleep; do :; done''' }""",
    '"ls /run/secrets > later; pidof sleep >> later; echo nothing >> later"',
    '{ command = ["/bin/touch", "a b"], user = "root", directory = "/made" }',
]
# A build that ends with this stops before its boot, once it has told what the cache has.
UNREADY = '{ command = "true", secrets = ["absent"] }'


def busybox_image():
    program = shutil.which("busybox")
    if not program:
        pytest.skip("busybox-static is not installed")
    tools = "sh cat echo id ls wc base64 setsid sleep pidof touch stat cp readlink pwd"
    lower = [
        oci.host("bin/busybox", program),
        *(oci.symlink(f"bin/{tool}", "busybox") for tool in tools.split()),
        oci.file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:70000:70001::/:/bin/sh\n"),
        oci.file("data/gone"),
        oci.file("old/gone"),
    ]
    # CAP_DAC_OVERRIDE, permitted and effective, which shows that the attribute reached the guest.
    capability = bytes.fromhex("0100000202000000") + bytes(12)
    upper = [
        oci.whiteout("data/gone"),
        oci.opaque("old"),
        oci.file("old/new"),
        oci.file("data/private", "read", mode=0o600, uid=12, gid=34),
        oci.host("able/cat", program, xattrs={"security.capability": capability}),
        oci.folder("app", uid=70000, gid=70001),
    ]
    config = {"Env": ["PATH=/bin", "A=image", "B=image"], "User": "app", "WorkingDir": "/app"}
    return oci.Image([oci.layer(lower), oci.layer(upper)], config)


@pytest.fixture(scope="module")
def site(unclone, tmp_path_factory):
    """A registry with one image, and a daemon whose tenants may pull from it."""
    folder = tmp_path_factory.mktemp("site")
    with oci.registry(folder / "registry") as registry:
        image = busybox_image()
        for name in ("REGISTRIES", "INSECURE_REGISTRIES"):
            unclone.env[f"UNCLONE_{name}"] = registry.host
        unclone.env["UNCLONE_MAX_MEMORY"] = "1GiB"
        unclone("shutdown")
        (unclone.home / "config.toml").write_text(
            'listen = "0"\nmax_image_size = "64MiB"\n[[tenant]]\nname = "cy"\nmax_templates = 1\n'
        )
        owner = unclone.api()
        url = [line["url"] for line in unclone.log() if line["message"] == "serving"][-1]
        keys = {name: unclone("key", "create", "--tenant", name) for name in ("ada", "bob", "cy")}
        yield types.SimpleNamespace(
            registry=registry,
            image=image,
            reference=registry.push(image, "team/app:1"),
            owner=owner,
            remote={"UNCLONE_URL": url, "UNCLONE_API_KEY": keys["ada"]},
            **{name: Api(url=url, key=key) for name, key in keys.items()},
        )


def recipe(origin, steps, extra=""):
    return f"""name = "app"
from = "{origin}"
memory = "128MiB"
disk = "64MiB"
env = {{ B = "recipe" }}
copy = {{ "site" = "/srv/site" }}
run = [{", ".join(steps)}]
{extra}"""


def files(content="#!/bin/sh\necho tool ran\n", mode=0o755):
    tool = oci.file("site/tool", content, mode=mode)
    return oci.layer([tool, oci.symlink("site/shadow", "/etc/shadow")])


def body(text, tar=b"", **fields):
    return json.dumps({"file": text} | fields, indent=1).encode() + b"\n" + tar


def build(api, text, tar=None, secrets=None, **fields):
    """The log's text, and its last line."""
    content = body(text, tar or files(), secrets=SECRETS if secrets is None else secrets, **fields)
    with api.lines("POST", "/templates", content=content) as lines:
        *log, last = lines
    return "\n".join(line["text"] for line in log), last


def cached(api, text, **options):
    """How many steps of a recipe that ends with UNREADY would not run, `copy` among them."""
    log, last = build(api, text, **options)
    assert "needs the secret" in last["error"]["message"]
    return log.count("cached: ") - log.count("cached: the image")


def sh(unclone, box, script):
    return unclone("exec", box.id, "--", "sh", "-ec", script)


@pytest.fixture(scope="module")
def abandoned(site, unclone):
    """The log of a build whose client hung up in its third step."""
    text = recipe(site.reference, [*STEPS[:2], '"echo waiting; sleep 600"'])
    log = []
    with site.ada.lines(
        "POST", "/templates", content=body(text, files(), secrets=SECRETS)
    ) as lines:
        for line in lines:
            assert line["type"] != "error", line
            log.append(line["text"])
            if log[-1] == "waiting":
                break
        assert unclone.vms()
    eventually(lambda: not unclone.leftovers(), "the build has ended")
    return log


@pytest.fixture(scope="module")
def built(site, unclone, abandoned, tmp_path_factory):
    """The same with other last steps, from the command line: its log, and a sandbox of it."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "site").mkdir()
    (folder / "site").chmod(0o755)
    (folder / "site/tool").write_text("#!/bin/sh\necho tool ran\n")
    (folder / "site/tool").chmod(0o755)
    (folder / "site/shadow").symlink_to("/etc/shadow")
    (folder / "login").write_text(oci.CREDENTIALS + "\n")
    (folder / "app.toml").write_text(recipe(site.reference, STEPS))
    secrets = ["--secret", f"registry=@{folder}/login", "--secret", "token=env:TOKEN"]
    done = unclone.attempt(
        "template", "build", folder / "app.toml", *secrets, env=site.remote | {"TOKEN": TOKEN}
    )
    assert (done.returncode, done.stdout) == (0, b"app\n"), done.stderr
    return types.SimpleNamespace(log=done.stderr, box=site.ada.create(template="app"))


def test_a_client_that_hangs_up_ends_its_build(site, abandoned):
    assert [t["name"] for t in site.ada("GET", "/templates")["items"]] == ["base"]


def test_a_secret_is_masked_in_the_log(abandoned):
    assert abandoned.count("***") == 2
    assert TOKEN not in "".join(abandoned)


def test_only_the_changed_steps_run_and_the_image_is_pulled_once(site, built):
    assert (built.log.count("cached: "), built.log.count("running: ")) == (4, 2)
    assert site.registry.downloads(site.image) == len(site.image.layers)


def test_a_sandbox_has_the_images_files_environment_user_and_directory(unclone, built):
    script = """echo /data/* /old/*; stat -c '%u %g %a' /data/private; id -u; pwd; echo $A $B
        cat /data/private 2>/dev/null || echo denied; /able/cat /data/private"""
    assert sh(unclone, built.box, script).splitlines() == [
        "/data/private /old/new",
        "12 34 600",
        "70000",
        "/app",
        "image recipe",
        "denied",
        "read",
    ]


def test_the_steps_of_two_builds_make_one_layer(unclone, built):
    script = """/srv/site/tool; readlink /srv/site/shadow; stat -c '%n %u' first /made/*
        echo /sys/block/vd*"""
    assert sh(unclone, built.box, script).splitlines() == [
        "tool ran",
        "/etc/shadow",
        "first 70000",
        "/made/a b 0",
        # The writable disk, the image, one layer for both builds, and the kernel's modules.
        "/sys/block/vda /sys/block/vdb /sys/block/vdc /sys/block/vdd",
    ]


def test_a_step_has_its_secret(unclone, built):
    assert sh(unclone, built.box, "cat length") == str(len(TOKEN))


@pytest.fixture(scope="module")
def leaky(site, built):
    """A build that runs the step with the secret again, and the next, and then keeps a copy."""
    steps = [STEPS[0], STEPS[1].replace("4711", "4712"), STEPS[2]]
    leak = '{ command = "base64 /run/secrets/token > copy", secrets = ["token"] }'
    return types.SimpleNamespace(
        steps=steps, last=build(site.ada, recipe(site.reference, [*steps, leak]))[1]
    )


def test_a_step_that_writes_its_secret_fails_the_build(site, unclone, leaky, baked_home):
    assert "left the secret 'token' on the disk" in leaky.last["error"]["message"]
    kept = b"".join(
        data_of(path)
        for path in unclone.home.rglob("*")
        if path.is_file() and not (baked_home / "layers" / path.name).exists()
    )
    assert b"tool ran" in kept
    for value in (TOKEN.encode(), oci.PASSWORD.encode()):
        assert value not in kept
        assert base64.b64encode(value) not in kept


def test_the_cache_knows_what_a_step_depends_on(site, built):
    text = recipe(site.reference, [*STEPS, UNREADY])
    assert cached(site.ada, text) == 5
    assert cached(site.ada, text, secrets=SECRETS | {"token": "another value"}) == 5
    assert cached(site.ada, text.replace("echo nothing", "echo changed")) == 3
    assert cached(site.ada, text.replace('["token"]', '["token", "registry"]')) == 2
    assert cached(site.ada, text + 'user = "root"') == 1
    assert cached(site.ada, text + 'directory = "/"') == 1
    assert cached(site.ada, text.replace('"recipe"', '"other"')) == 0
    assert cached(site.ada, text, tar=files(content="other")) == 0
    assert cached(site.ada, text, tar=files(mode=0o700)) == 0
    assert cached(site.ada, text, cache=False) == 0
    assert cached(site.bob, text) == 0


def test_a_cached_image_still_needs_its_password(site, built):
    text = recipe(site.reference, [UNREADY])
    for secrets in ({}, {"registry": f"{oci.USER}:mistaken"}):
        log, last = build(site.ada, text, secrets=secrets)
        assert "cached" not in log
        assert "needs the secret" not in last["error"]["message"]
    assert "cached: the image" in build(site.ada, text)[0]


@pytest.mark.parametrize("origin", ["oci:layout:latest", "docker-archive:./saved.tar"])
def test_the_command_sends_a_local_image(site, unclone, built, tmp_path, origin):
    site.image.write_layout(tmp_path / "layout")
    site.image.write_archive(tmp_path / "saved.tar")
    (tmp_path / "t.toml").write_text(f'name = "app"\nfrom = "{origin}"\nrun = [{UNREADY}]')
    message = unclone.fails(2, "template", "build", tmp_path / "t.toml", env=site.remote)
    assert "cached: the image" in message
    assert "needs the secret 'absent'" in message


def test_a_rebuild_is_a_new_generation_and_sandboxes_keep_the_old(site, unclone, built, leaky):
    parked = site.ada.create(template="app")
    parked.do("park")
    mark = built.box.checkpoint(max_live=2)
    login = {"registry": oci.CREDENTIALS}
    log, last = build(site.ada, recipe(site.reference, leaky.steps), secrets=login)
    assert "booting the build's VM" not in log, "the failed build left its first steps cached"
    assert last["template"]["generation"] == 2
    assert {t["name"]: t["generation"] for t in unclone.json("template", "ls")}["app"] == 2

    # Without the cache, nothing but the old sandboxes holds their layer.
    before = set(unclone.home.glob("layers/*"))
    with contextlib.closing(sqlite3.connect(unclone.home / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE cached_layers SET used = used - 8 * 24 * 3600 * 1000")
    unclone("snapshot", "gc")
    assert set(unclone.home.glob("layers/*")) < before
    unclone.kill_daemon()
    owner = unclone.api()
    url = [line["url"] for line in unclone.log() if line["message"] == "serving"][-1]
    site.remote["UNCLONE_URL"] = url
    for tenant in (site.ada, site.bob, site.cy):
        tenant.http.base_url = f"{url}/v1"

    Sandbox(owner, parked.record).do("resume")
    for old in (built.box, parked, site.ada.create(snapshot=mark)):
        assert sh(unclone, old, "ls /made") == "a b"
    new = site.ada.create(template="app")
    assert sh(unclone, new, "ls /made 2>/dev/null || echo none") == "none"
    assert sh(unclone, new, "cat first") == sh(unclone, parked, "cat first")
    # In this generation, the step with the secret and the next one ran in one VM.
    assert sh(unclone, new, "cat later") == "nothing"
    site.ada.remove_all()
    site.ada("DELETE", f"/snapshots/{mark}")


def test_a_damaged_template_whose_files_were_sent_asks_for_a_new_build(
    site, unclone, built, baked_home
):
    unclone("snapshot", "gc")
    for layer in unclone.home.glob("layers/*"):
        if not (baked_home / "layers" / layer.name).exists():
            flip_a_byte(layer)
    unclone.fails(1, "snapshot", "verify")

    def problem():
        return {t["name"]: t["problem"] for t in unclone.json("template", "ls")}["app"] or ""

    eventually(lambda: "its files are not kept" in problem(), "the rebuild is given up")
    site.ada("DELETE", "/templates/app")


def test_packages_are_refused_in_an_image_without_apt(site):
    last = build(site.ada, recipe(site.reference, [], 'packages = ["jq"]'))[1]
    assert "packages: the image has no apt" in last["error"]["message"]


def test_the_cache_drops_its_oldest_when_it_is_full(unclone, tmp_path):
    def is_cached(name):
        text = f'name = "big"\nfrom = "oci:{tmp_path / name}"\nrun = [{UNREADY}]'
        arguments = ["template", "build", unclone.recipe(text), "--tenant", "eve"]
        message = unclone.fails(2, *arguments, env={"UNCLONE_MAX_IMAGE_SIZE": "5MiB"})
        assert "needs the secret" in message
        return "cached: the image" in message

    for name in "ab":
        oci.Image([oci.layer([oci.file("data", os.urandom(3 << 20))])]).write_layout(
            tmp_path / name
        )
    assert [is_cached(name) for name in "aabba"] == [False, True, False, True, False]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('copy = { "/etc/passwd" = "/x" }', "copy: '/etc/passwd' is outside the files"),
        ('copy = { "../../catalog.db" = "/x" }', "copy: '../../catalog.db' is outside"),
        ('copy = { "site/shadow" = "/x" }', "copy: no file or folder 'site/shadow' was sent"),
        ('from = "oci:/srv/layout"', "from: '/srv/layout' is outside"),
        ('from = "docker-archive:..:tag"', "from: '../' is outside"),
        ('from = "docker-archive:site/shadow"', "from: no file or folder"),
        ('from = "docker://127.0.0.1:1/app"', "from: this host does not pull from 127.0.0.1:1"),
        ("public = true", "public: only the host's owner"),
        ("pool = 1", "pool: only the host's owner"),
        ('ready_timeout = "1d"', "ready_timeout: a tenant's may be"),
        ("bakes = 16", "bakes: a tenant's bakes times ready_timeout"),
        ('form = "base"', "unknown key 'form'; did you mean 'from'?"),
    ],
)
def test_a_tenants_recipe_is_refused_with_its_line(site, line, expected):
    content = body(f'name = "t"\n{line}', files(), file_name="t.toml")
    message = site.ada.refused("400 invalid_request", "POST", "/templates", content=content)
    assert message.startswith(f"t.toml:2: {expected}")


def test_no_entry_of_the_tar_is_written_outside_its_folder(site, unclone, tmp_path):
    (tmp_path / "own").write_text("own")
    for entries, expected in [
        ([oci.file(tmp_path / "new")], "is outside"),
        ([oci.file("a/../../new")], "is outside"),
        ([oci.symlink("a", str(tmp_path)), oci.file("a/new")], "lies below a file or a link"),
        ([oci.symlink("a", str(tmp_path / "own")), oci.file("a", "changed")], "twice"),
        ([oci.hard_link("a", str(tmp_path / "own"))], "is outside"),
        ([oci.fifo("a")], "is no file, folder or link"),
    ]:
        content = body('name = "t"', oci.layer(entries))
        assert expected in site.ada.refused(
            "400 invalid_request", "POST", "/templates", content=content
        )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"own": "own"}
    assert not [*unclone.home.glob("work/*")]


def test_a_request_that_is_broken_or_too_large_is_refused(site):
    huge = tarfile.TarInfo("huge")
    huge.size = 65 << 20
    for content, status, expected in [
        (b"", "400 invalid_request", "must start with a JSON object"),
        (b'{"file": "}', "400 invalid_request", "ends too soon"),
        (b'{"fiel": ""}', "400 invalid_request", "did you mean 'file'?"),
        (body("", secrets={"a": {"generate": 16}}), "400 invalid_request", "takes a value"),
        (body("", files()[:520]), "400 invalid_request", "one whole tar"),
        (body("", oci.layer([oci.file("a" * 1025)])), "400 invalid_request", "longer than 1024"),
        (body("", huge.tobuf()), "413 too_large", "max_image_size"),
        (body('name = "t"\nmemory = "2GiB"'), "429 over_quota", "max_memory"),
        (body('name = "t"\ndisk = "9GiB"'), "400 invalid_request", "disk: a tenant's may be 8"),
    ]:
        assert expected in site.ada.refused(status, "POST", "/templates", content=content)
    site.ada.refused("403 forbidden", "POST", "/templates", params={"tenant": "bob"})
    twice = 'name = "t"\ncopy = { "a" = "/a", "./a" = "/b" }'
    last = build(site.ada, twice, tar=oci.layer([oci.file("a", bytes(33 << 20))]))[1]
    assert last["error"]["code"] == "too_large"
    last = build(site.ada, f'name = "t"\nenv = {{ T = "{TOKEN}" }}')[1]
    assert last["error"]["message"].endswith("holds the value of the secret 'token'")


@pytest.mark.slow
def test_a_build_under_way_counts_against_max_templates(site):
    def outcome(name):
        content = body(f'name = "{name}"\nfrom = "absent"')
        return site.cy.attempt("POST", "/templates", content=content).text

    # This "registry" never answers, so the build lasts until it is closed.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        content = body(f'name = "a"\nfrom = "docker://127.0.0.1:{silent.getsockname()[1]}/app"')
        with site.owner.lines("POST", "/templates", params={"tenant": "cy"}, content=content):
            assert "tenant cy has max_templates = 1" in outcome("b")
            assert "there is no template 'absent'" in outcome("a")
    eventually(lambda: "there is no template 'absent'" in outcome("b"), "the place is free")


def test_a_tenant_has_128_builds_at_a_time(site, unclone):
    def status(tenant):
        return tenant.attempt("POST", "/templates", content=b"{}").status_code

    url = site.ada.http.base_url
    head = f"POST /v1/templates HTTP/1.1\r\nHost: a\r\nX-API-Key: {site.remote['UNCLONE_API_KEY']}"
    with contextlib.ExitStack() as stack:
        for _ in range(128):
            peer = stack.enter_context(socket.create_connection((url.host, url.port)))
            peer.sendall(f"{head}\r\nContent-Length: 9\r\n\r\n{{".encode())
        eventually(lambda: len([*unclone.home.glob("work/*")]) == 128, "the uploads have begun")
        assert (status(site.ada), status(site.bob)) == (429, 400)
    eventually(lambda: status(site.ada) == 400, "their places are free")
