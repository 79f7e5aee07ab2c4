"""Volumes and host folders as their users see them: commands, routes, clients and E2B's SDKs."""

import contextlib
import io
import os
import socket
import sqlite3
import stat
from pathlib import Path

import e2b
import e2b_server
import httpx
import pytest
import unclone as package
from harness import eventually
from manual import Shell, example
from ordinary import ID, ordinary_user

from api import Api, Sandbox, race

PROGRAMS = Path(__file__).parent / "programs"
SETTINGS = """
listen = "0"
bake_per_tenant = false
[[tenant]]
name = "small"
max_volumes = 2
max_disk = "100MiB"
"""

pytestmark = pytest.mark.single_host


@pytest.fixture(scope="module")
def settings(unclone):
    (unclone.home / "config.toml").write_text(SETTINGS)


@pytest.fixture
def sdk_variables(unclone, settings):
    return e2b_server.environment(unclone) | {"NO_PROXY": "*", "no_proxy": "*"}


@pytest.fixture(autouse=True)
def _only_this_daemon(unclone, sdk_variables, monkeypatch):
    """The SDKs know no other address, and each test starts without volumes."""
    for name in [name for name in os.environ if name.startswith("E2B_")]:
        monkeypatch.delenv(name)
    for name, value in sdk_variables.items():
        monkeypatch.setenv(name, value)
    assert sdk_variables["E2B_VOLUME_API_URL"] == sdk_variables["E2B_API_URL"]
    yield
    unclone.api().remove_all()
    for volume in unclone.json("volume", "ls"):
        unclone("volume", "rm", volume["name"], "--tenant", volume["tenant"])


def tenant(unclone, name):
    return Api(unclone.home, key=unclone("key", "create", "--tenant", name))


def files(api, method, action="", content=None, volume="data", **params):
    return api(method, f"/volumes/{volume}/files{action}", content=content, params=params)


def folders(unclone):
    return {folder.name for folder in unclone.home.glob("volumes/*")}


def create(unclone, *arguments, **options):
    return Sandbox(unclone.api(), unclone.json("create", *arguments, **options))


@pytest.mark.slow
def test_a_volume_outlives_sandboxes_and_stays_through_fork_park_rollback_and_boot(unclone, api):
    assert unclone("volume", "create", "data", "--size", "64MiB") == "data"
    files(api, "PUT", content=b"weights", path="/in/model")
    box = create(unclone, "base", "--volume", "data:/mnt/data/", "--volume", "data:/seen:ro")
    assert box.record["volumes"] == [
        {"name": "data", "path": "/mnt/data", "read_only": False},
        {"name": "data", "path": "/seen", "read_only": True},
    ]
    assert box.sh("cat /seen/in/model; touch /seen/x 2>/dev/null || echo ' ro'") == "weights ro"

    fill = "fallocate -l 80M /mnt/data/big; rm /mnt/data/big"
    assert "No space" in box.sh(f"({fill}) || true")
    unclone("volume", "set", "data", "--size", "100MiB")
    box.sh(fill)

    mark = box.checkpoint(max_live=None)
    [child] = box.fork()
    child.sh("echo from the child >/mnt/data/result", user="user")
    box.do("rollback", snapshot=mark)
    assert box.sh("cat /mnt/data/result") == "from the child"
    assert unclone.json("volume", "ls")[0]["sandboxes"] == sorted([box.id, child.id])
    child.remove()

    box.do("park")
    assert box.id in unclone.fails(2, "volume", "rm", "data")
    box.do("resume", cold=True)
    unclone.kill_daemon()
    unclone("exec", box.id, "--", "sh", "-c", "echo adopted >>/mnt/data/result")
    box.remove()
    assert files(api, "GET", path="result") == b"from the child\nadopted\n"

    # The checkpoint had the volume mounted, and that gives its clones no right to it.
    clone = api.create(snapshot=mark)
    assert clone.record["volumes"] == []
    assert clone.sh("cat /mnt/data/result /seen/result 2>/dev/null || echo none") == "none"
    first = unclone.json("volume", "ls")[0]["id"]
    unclone("volume", "rm", "data")
    assert folders(unclone) == set()
    assert unclone.json("volume", "create", "data")["id"] != first
    assert unclone("run", mark, "--volume", "data:/mnt/data", "--", "ls", "-A", "/mnt/data") == ""


@pytest.mark.parametrize(
    ("mounts", "message"),
    [
        ("data", "NAME:PATH"),
        ("data:/a:b", "colon"),
        ("data::/a", "colon"),
        ("data:/a:ro:ro", "colon"),
        ("sub/data:/a", "starts with ./"),
        ("da*ta:/a", "cannot be the name of a volume"),
        ("other:/a", "there is no volume 'other'"),
        ("data:a", "absolute"),
        ("data:/a/../proc", "'..'"),
        ("data:/a\x1b[2J", "control"),
        ("data:/" + "a" * 256, "255"),
        ("data:/", "the guest needs"),
        ("data://proc/", "the guest needs /proc"),
        ("data:/dev/shm", "the guest needs /dev"),
        ("data:/etc/ssh", "the guest needs /etc/ssh"),
        ("data:/usr", "the guest needs /usr"),
        ("data:/a data:/a/", "overlap"),
        ("data:/a/b data:/a-b data:/a", "overlap"),
        (" ".join(f"data:/{number}" for number in range(17)), "up to 16"),
    ],
    ids=lambda text: repr(text[:20]),
)
def test_a_wrong_mount_is_refused_with_its_cause(unclone, api, mounts, message):
    api("POST", "/volumes", {"name": "data"})
    options = [f"--volume={mount}" for mount in mounts.split()]
    assert message in unclone.fails(2, "create", "base", *options)
    assert api.ids() == []


@pytest.mark.slow
def test_no_link_in_the_guest_puts_its_secrets_in_a_volume(unclone, api):
    api("POST", "/volumes", {"name": "data"})
    for path in ("/var/run/secrets", "/var/run"):
        said = unclone.fails(2, "create", "base", f"--volume=data:{path}")
        assert "the guest needs /run/secrets" in said
    unclone("run", "base", "--volume=data:/var/run/app", "--", "touch", "/run/app/seen")
    assert [entry["name"] for entry in files(api, "GET", "/list", path="/")["items"]] == ["seen"]


def test_each_tenant_has_its_own_volumes_within_its_quotas(unclone, api):
    small, other = tenant(unclone, "small"), tenant(unclone, "other")
    assert small("POST", "/volumes", {"name": "data"})["size_mib"] == 25
    body = {"name": "more", "size_mib": 76}
    assert "max_disk = 100MiB" in small.refused("429 over_quota", "POST", "/volumes", body)
    small.refused("429 over_quota", "PUT", "/volumes/data/size", {"size_mib": 101})
    names = iter("abcdef")
    body = {"size_mib": 1}
    made = race(6, lambda: small.attempt("POST", "/volumes", body | {"name": next(names)}))
    assert sorted(answer.status_code for answer in made) == [201, *[429] * 5]

    files(small, "PUT", content=b"private", path="note")
    other.refused("404 not_found", "GET", "/volumes/data/files", params={"path": "note"})
    other.refused("403 forbidden", "DELETE", "/volumes/data", params={"tenant": "small"})
    body = {"template": "base", "volumes": [{"name": "data", "path": "/data"}]}
    other.refused("404 not_found", "POST", "/sandboxes", body)
    assert other("GET", "/volumes")["items"] == []

    made = race(6, lambda: other.attempt("POST", "/volumes", {"name": "data"}))
    assert sorted(answer.status_code for answer in made) == [201, *[409] * 5]
    assert files(other, "GET", "/list", path="/")["items"] == []
    assert files(api, "GET", path="note", tenant="small") == b"private"
    assert folders(unclone) == {volume["id"] for volume in unclone.json("volume", "ls")}
    other("DELETE", "/volumes/data")
    told = [event["detail"].split()[:2] for event in other.events(type="volume")]
    assert told == [["created", "data"], ["removed", "data"]]


def test_of_a_create_and_a_removal_that_race_exactly_one_wins(api):
    api("POST", "/volumes", {"name": "data"})
    body = {"template": "base", "volumes": [{"name": "data", "path": "/data"}]}
    calls = iter([("POST", "/sandboxes", body), ("DELETE", "/volumes/data")])
    answers = race(2, lambda: api.attempt(*next(calls)))
    assert sorted(answer.status_code for answer in answers) in ([201, 409], [204, 404])


def test_a_removal_that_a_crash_cut_short_is_finished_and_no_other_folder_is_touched(unclone, api):
    doomed, kept = (api("POST", "/volumes", {"name": name})["id"] for name in ("data", "kept"))
    files(api, "PUT", content=b"x", path="a/b")
    # As after a catalog was restored from a backup.
    unknown = unclone.home / "volumes" / "vo_0123456789abcdef"
    unknown.mkdir()
    (unknown / "work").touch()
    unclone.kill_daemon()
    with contextlib.closing(sqlite3.connect(unclone.home / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE volumes SET name = NULL WHERE id = ?", [doomed])
    assert [volume["name"] for volume in unclone.json("volume", "ls")] == ["kept"]
    eventually(lambda: doomed not in folders(unclone), "its files are deleted")
    assert folders(unclone) == {kept, unknown.name}
    (unknown / "work").unlink()
    unknown.rmdir()


def test_cp_fills_and_reads_a_volume_without_a_sandbox(unclone, api, tmp_path):
    unclone("volume", "create", "data", "--size", "8MiB")
    source, copy, data = tmp_path / "set", tmp_path / "copy", os.urandom(3 << 20)
    odd = os.fsdecode(b"caf\xe9")
    (source / "deep" / "empty").mkdir(parents=True)
    (source / "deep" / odd).write_bytes(data)
    (source / "deep" / odd).chmod(0o751)
    (source / "link").symlink_to(f"deep/{odd}")
    for _ in range(2):
        unclone("cp", source, "volume:data:/")
    unclone("cp", "volume:data:/set", copy)
    assert (copy / "link").is_symlink()
    assert (copy / "link").read_bytes() == data
    assert stat.S_IMODE((copy / "link").stat().st_mode) == 0o751
    assert (copy / "deep" / "empty").is_dir()
    assert 3 << 20 <= api("GET", "/volumes/data")["used_bytes"] < 4 << 20

    assert "already holds" in unclone.fails(2, "volume", "set", "data", "--size", "2MiB")
    files(api, "PUT", content=b"old", path="big")
    full = {"params": {"path": "big"}, "content": bytes(6 << 20)}
    assert "full" in api.refused("507 no_space", "PUT", "/volumes/data/files", **full)
    assert files(api, "GET", path="big") == b"old"
    api.refused("409 conflict", "DELETE", "/volumes/data/files", params={"path": "set"})
    files(api, "DELETE", path="set", recursive=True)
    eventually(lambda: api("GET", "/volumes/data")["used_bytes"] < 1 << 20, "the room is free")
    files(api, "PUT", content=bytes(6 << 20), path="big")


def test_an_upload_that_is_cut_short_leaves_the_old_file_and_takes_no_room(unclone, api):
    api("POST", "/volumes", {"name": "data"})
    files(api, "PUT", content=b"old", path="file")

    def used():
        return api("GET", "/volumes/data")["used_bytes"]

    before = used()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(unclone.home / "unclone.sock"))
        head = b"PUT /v1/volumes/data/files?path=file HTTP/1.1\r\nHost: unclone\r\n"
        connection.sendall(head + b"Content-Length: 9000000\r\n\r\n" + bytes(2 << 20))
        eventually(lambda: used() > 1 << 20, "the upload counts")
    eventually(lambda: used() == before, "it no longer counts")
    assert [entry["name"] for entry in files(api, "GET", "/list", path="/")["items"]] == ["file"]
    assert files(api, "GET", path="file", offset=1) == b"ld"


def test_no_link_or_path_leads_a_call_outside_the_volume(api, tmp_path):
    api("POST", "/volumes", {"name": "data"})
    (tmp_path / "note").write_text("outside")
    files(api, "PUT", content=b"inside", path="sub/note")
    targets = {"absolute": tmp_path, "up": "../" * 20 + str(tmp_path), "near": "sub"}
    for name, target in targets.items():
        files(api, "POST", "/link", path=name, target=str(target))
    files(api, "POST", "/link", path="sub/out", target=str(tmp_path))
    assert files(api, "GET", path="near/note") == b"inside"
    route = "/volumes/data/files"
    for folder in ("absolute", "up", targets["up"]):
        for method in ("GET", "DELETE"):
            params = {"path": f"{folder}/note"}
            assert "outside" in api.refused("400 invalid_request", method, route, params=params)
        params = {"path": f"{folder}/new"}
        assert "outside" in api.refused("400 invalid_request", "PUT", route, params=params)
    files(api, "DELETE", path="sub", recursive=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["outside"]
    api.refused("400 invalid_request", "DELETE", "/volumes/data/files", params={"path": "/"})


def test_only_the_hosts_owner_mounts_a_host_folder(unclone, api, tmp_path, sdk_variables):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "set").write_text("rows")
    (tmp_path / "alias").symlink_to("data")
    box = create(unclone, "base", "--volume", "./alias:/data:ro", cwd=tmp_path)
    mount = {"host_folder": str(tmp_path / "data"), "path": "/data", "read_only": True}
    assert box.record["volumes"] == [mount]
    assert box.sh("cat /data/set; touch /data/x 2>/dev/null || echo ' ro'") == "rows ro"

    # Not even with a key of the owner's own tenant.
    keyed = tenant(unclone, "default")
    keyed.refused("403 forbidden", "POST", "/sandboxes", {"template": "base", "volumes": [mount]})
    keyed.refused("403 forbidden", "POST", f"{box.path}/fork", {})
    assert "host_folder" not in keyed("GET", box.path)["volumes"][0]
    assert api.http.post(f"http://unclone{box.path}/fork", json={}).status_code == 403
    with pytest.raises(e2b.SandboxException, match="cannot be the name of a volume"):
        e2b.Sandbox.create(volume_mounts={"/data": str(tmp_path)})
    remote = {"UNCLONE_URL": sdk_variables["E2B_API_URL"]}
    message = unclone.fails(2, "create", "base", f"--volume={tmp_path}:/a", env=remote)
    assert "needs the local daemon" in message
    [child] = box.fork()
    assert child.sh("cat /data/set") == "rows"

    # Another sandbox, which had the folder above it, could have done this.
    box.do("park")
    (tmp_path / "data").rename(tmp_path / "moved")
    (tmp_path / "data").symlink_to("moved")
    assert "link" in box.refuses("409 conflict", "resume")
    (tmp_path / "data").unlink()
    (tmp_path / "moved").rename(tmp_path / "data")
    box.do("resume")
    assert box.sh("cat /data/set") == "rows"


def test_a_host_folder_that_would_give_away_the_daemons_state_is_refused(unclone, tmp_path):
    def refusal(folder):
        return unclone.fails(2, "create", "base", f"--volume={folder}:/data:ro")

    (tmp_path / "link").symlink_to(unclone.home / "store")
    (tmp_path / "file").touch()
    assert "holds Unclone's home" in refusal(unclone.home.parent)
    assert "lies in Unclone's home" in refusal(tmp_path / "link")
    assert "Not a directory" in refusal(tmp_path / "file")
    assert "cannot find" in refusal(tmp_path / "missing")

    (tmp_path / "key").write_bytes((unclone.home / "master.key").read_bytes())
    unclone("shutdown")
    unclone("ls", env={"UNCLONE_MASTER_KEY_FILE": str(tmp_path / "key")})
    assert "holds the master key" in refusal(tmp_path)


def test_a_daemon_without_root_says_which_folder_it_cannot_use():
    with ordinary_user() as user:
        (user.folder / "roots").mkdir(0o755)
        message = user.fails(2, "create", "base", f"--volume={user.folder}/roots:/data")
        assert f"as user {ID}, cannot read and write the host folder" in message
        user("volume", "create", "data")
        files(user.api(), "PUT", content=b"x", path="closed", mode="0")
        assert files(user.api(), "GET", path="closed") == b"x"
        user("volume", "rm", "data")
        assert folders(user) == set()


def test_the_manuals_example_runs_as_written(unclone, tmp_path):
    shell = Shell(unclone, tmp_path)
    shell.write("model/layer", "numbers")
    assert shell(example("volumes", "volume:weights") + "cat seen")[-1] == "layer"


def test_the_python_client(unclone):
    with package.Unclone(home=unclone.home) as client:
        volume = client.volumes.create("data", size_mib=16)
        assert client.volumes.list() == [volume]
        assert client.volumes.set_size("data", 32).size_mib == 32
        content = client.volumes.files("data")
        content.write("a/b", iter([b"in ", b"pieces"]), mode=0o640)
        content.move("a/b", "a/c")
        assert [(entry.name, entry.mode) for entry in content.list("a")] == [("c", "0640")]
        with client.sandboxes.create(volumes=[{"name": "data", "path": "/data"}]) as sandbox:
            assert sandbox.exec("cat /data/a/c").stdout == "in pieces"
            assert sandbox.info.volumes[0].name == "data"
            assert client.volumes.get("data").sandboxes == [sandbox.id]
        client.volumes.remove("data")
        with pytest.raises(package.NotFoundError):
            content.read("a/c")


def test_e2bs_python_sdk():
    volume = e2b.Volume.create("data")
    assert [one.name for one in e2b.Volume.list()] == ["data"]
    data = os.urandom(3 << 20)
    assert volume.write_file("/set/rows", io.BytesIO(data), force=True).size == len(data)
    with pytest.raises(e2b.VolumeException, match="exists"):
        volume.write_file("/set/rows", "other")
    with pytest.raises(e2b.NotFoundException):
        volume.make_dir("/a/b")
    made = volume.make_dir("/a/b", force=True, uid=1000, gid=1001, mode=0o750)
    assert (made.type.value, made.mode) == ("directory", 0o750)
    changed = volume.update_metadata("/a/b", uid=7, mode=0o711)
    assert (changed.path, changed.uid, changed.mode) == ("/a/b", 1000, 0o711)
    assert [one.path for one in volume.list("/", depth=2)] == ["/a", "/a/b", "/set", "/set/rows"]

    with e2b.Sandbox.create(volume_mounts={"/mnt/data": volume}) as sandbox:
        assert sandbox.get_info().volume_mounts == [{"name": "data", "path": "/mnt/data"}]
        script = "cd /mnt/data; cp set/rows set/copy; echo more >>set/rows; stat -c '%u %a' a/b"
        assert sandbox.commands.run(script).stdout == "1000 711\n"
        with pytest.raises(e2b.VolumeException, match="mounted"):
            e2b.Volume.destroy(volume.volume_id)
    again = e2b.Volume.connect(volume.volume_id)
    assert b"".join(again.read_file("/set/copy", format="stream")) == data
    assert again.read_file("/set/rows", format="bytes") == data + b"more\n"
    again.remove("/a")
    assert (again.exists("/a"), again.exists("/set")) == (False, True)
    assert [e2b.Volume.destroy(volume.volume_id) for _ in range(2)] == [True, False]


def test_a_list_for_e2b_is_whole_or_refused_as_too_large(unclone):
    volume = e2b.Volume.create("data")
    top = unclone.home / "volumes" / volume.volume_id / "files"
    for folder, target in (("short", "x"), ("long", "x" * 4000)):
        (top / folder).mkdir()
        (top / folder / "0").symlink_to(target)
        for number in range(1, 4500):
            os.link(top / folder / "0", top / folder / str(number), follow_symlinks=False)
    assert [one.name for one in volume.list("/short")] == sorted(map(str, range(4500)))
    with pytest.raises(e2b.VolumeException, match="of paths"):
        volume.list("/long")


def test_e2bs_javascript_sdk():
    assert e2b_server.node(PROGRAMS / "e2b_volumes.js") == "done\n"


def test_a_volumes_token_opens_only_its_files_and_ends_with_its_key(unclone, sdk_variables):
    key = unclone.json("key", "create")
    with httpx.Client(base_url=sdk_variables["E2B_API_URL"], trust_env=False) as http:
        first, second = (
            http.post("/volumes", json={"name": name}, headers={"X-API-Key": key["key"]}).json()
            for name in ("first", "second")
        )

        def status(path, token=first["token"]):
            return http.get(path, headers={"Authorization": f"Bearer {token}"}).status_code

        own, other = (f"/volumecontent/{one['volumeID']}/dir?path=/" for one in (first, second))
        assert (status(own), status(other)) == (200, 404)
        assert status(other, first["token"].replace(first["volumeID"], second["volumeID"])) == 401
        assert status(own, unclone("key", "create", "--tenant", "other")) == 404
        assert {status(path) for path in ("/volumes", "/v1/sandboxes", "/v1/metrics")} == {403}
        unclone("key", "rm", key["id"])
        assert status(own) == 401
