"""E2B's template builder, through its real SDKs."""

from pathlib import Path

import e2b
import e2b_server
import httpx
import pytest
from e2b import Sandbox, Template
from harness import eventually

import oci

pytestmark = pytest.mark.slow

SMALL = {"cpu_count": 1, "memory_mb": 256}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with oci.registry(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture(scope="module", autouse=True)
def http(unclone, registry):
    hosts = {"registries": registry.host, "insecure_registries": registry.host}
    with e2b_server.serving(unclone, tenant="ada", **hosts) as served:
        headers = {"X-API-Key": served["E2B_API_KEY"]}
        with httpx.Client(base_url=served["E2B_API_URL"], headers=headers, timeout=90) as client:
            yield client


def definition(folder):
    return (
        Template(file_context_path=folder)
        .from_base_image()
        .set_user("app")
        .set_workdir("/srv/app")
        .copy("bin", "bin")
        .set_envs({"PATH": "/srv/app/bin:$PATH"})
        .run_cmd("tool >built")
        .set_start_cmd("touch /tmp/up; sleep 9999", e2b.wait_for_file("/tmp/up"))
    )


@pytest.fixture(scope="module")
def built(http, tmp_path_factory):
    folder = tmp_path_factory.mktemp("context")
    (folder / "bin").mkdir()
    (folder / "bin/tool").write_text("#!/bin/sh\necho a tool")
    (folder / "bin/tool").chmod(0o755)
    logs = []
    info = Template.build(definition(folder), "app:v1", on_build_logs=logs.append, **SMALL)
    return folder, info, "\n".join(entry.message for entry in logs)


def output_in(template, command):
    with Sandbox.create(template) as box:
        return box.commands.run(command).stdout.split()


def test_a_template_is_built_with_its_user_folder_path_and_start_command(built):
    _, info, log = built
    assert "tool >built" in log
    script = "whoami; pwd; tool; cat built; stat -c %U built /tmp/up; pgrep -c sleep"
    assert output_in(f"app:{info.build_id}", script) == [
        *["app", "/srv/app", "a", "tool", "a", "tool", "app", "app", "1"]
    ]


def test_builds_beyond_the_limit_wait_and_upload_nothing_again(built):
    folder, _, _ = built
    builds = [
        Template.build_in_background(definition(folder), f"app:t{number}", **SMALL)
        for number in range(20)
    ]
    for info in builds:
        eventually(lambda i=info: Template.get_build_status(i).status != "building", "it ends")
        status = Template.get_build_status(info)
        assert status.status == "ready", status.reason
        assert not any("booting" in entry.message for entry in status.log_entries)
    Template.remove_tags("app", [f"t{number}" for number in range(20)])


def test_tags_are_listed_moved_and_removed(built, http):
    _, info, _ = built
    with pytest.raises(e2b.SandboxException, match="404"):
        Sandbox.create("app")
    assert Template.assign_tags("app:v1", ["default", "stable"]).build_id == info.build_id
    Template.remove_tags("app", "stable")
    assert {tag.tag for tag in Template.get_tags("app")} == {"default", "v1"}
    assert output_in("app", "tool") == ["a", "tool"]
    assert Template.exists("app")
    assert not Template.exists("other")
    assert http.get("/templates/other/tags").status_code == 404
    assert "app" in [item["templateID"] for item in http.get("/templates").json()]


def test_an_uploads_link_is_good_for_its_own_files_alone(http):
    url = http.get(f"/templates/app/files/{'a' * 64}").json()["url"]
    for wrong in (url.replace("a" * 64, "b" * 64), url.replace("tenant=ada", "tenant=bob")):
        assert httpx.put(wrong, content=b"tar").status_code == 403
    assert not http.get(f"/templates/app/files/{'a' * 64}").json()["present"]
    assert httpx.put(url, content=b"tar").status_code == 200
    assert http.get(f"/templates/app/files/{'a' * 64}").json()["present"]


def test_a_failed_step_is_named_and_leaves_no_template(http):
    failing = Template().from_base_image().run_cmd("true").run_cmd("echo the $((6 * 7)); exit 3")
    info = Template.build_in_background(failing, "broken", **SMALL)
    eventually(lambda: Template.get_build_status(info).status == "error", "it fails", 300)
    reason = Template.get_build_status(info).reason
    assert reason.step == "2"
    assert "the 42" in reason.message
    assert not Template.exists("broken")


def test_the_javascript_sdk_builds_on_a_private_image(unclone, http, registry, tmp_path):
    bash = oci.file("bin/bash", '#!/bin/sh\nexec sh "$@"', mode=0o755)
    image = registry.push(oci.busybox(bash), "team/small:1").removeprefix("docker://")
    (tmp_path / "note.txt").write_text("noted")
    program = Path(__file__).parent / "programs" / "e2b_builder.js"
    assert e2b_server.node(program, tmp_path, image, oci.USER, oci.PASSWORD).split() == [
        *["user", "noted", "noted"]
    ]
    assert oci.PASSWORD not in (unclone.home / "daemon.log").read_text()
    assert http.delete("/templates/scripted").status_code == 204
    assert not Template.exists("scripted")
