"""Docker and Podman inside a sandbox. Their images are made there, of the guest's own files."""

import pytest
from harness import eventually

import oci

pytestmark = pytest.mark.slow

COMPOSE = """
services:
  web:
    image: small
    command: httpd -f -p 80 -h /etc
    ports: ["8080:80"]
  client:
    image: small
    command: sleep 9999
"""
#: Appends a draw of Python's generator to a file, whenever it is asked to.
DRAWS = """
import random
random.random()
while True:
    open("/shared/ask").read()
    print(random.random(), file=open("/shared/draws", "a"), flush=True)
"""


def load_image(box, engine):
    box.write("/tmp/small.tar", oci.busybox(oci.symlink("lib64", "usr/lib64")).layers[0])
    box.sh(f"{engine} import /tmp/small.tar small")


def start_drawing(box, engine):
    box.write("/shared/draws.py", DRAWS.encode())
    mounts = "-v /usr:/usr:ro -v /usr/lib:/lib:ro -v /shared:/shared"
    box.sh("mkfifo /shared/ask; touch /shared/draws")
    box.sh(f"{engine} run -d --name draws {mounts} small /usr/bin/python3 /shared/draws.py")
    draw(box)


def draw(box):
    before = box.read("/shared/draws")
    box.sh("echo >/shared/ask")
    return eventually(lambda: box.read("/shared/draws").removeprefix(before), "it has drawn")


@pytest.fixture(scope="module")
def docker(unclone):
    unclone("run", "docker", "--", "true", timeout=1800)
    box = unclone.api().create(template="docker")
    load_image(box, "docker")
    box.write("/srv/app/compose.yaml", COMPOSE.encode())
    box.sh("docker compose up -d", cwd="/srv/app", user="user")
    return box


def serves(box):
    return "app:x:700" in box.sh("curl -sf --retry 5 --retry-all-errors localhost:8080/passwd")


def test_compose_runs_on_a_bridge_and_an_overlay_with_a_published_port(docker):
    assert "overlay" in docker.sh("docker info --format '{{.Driver}}'")
    assert serves(docker)
    assert "app:x:700" in docker.sh("docker exec app-client-1 wget -qO- web/passwd")


def test_containers_go_on_through_a_fork_a_park_and_a_rollback(docker):
    started = "docker inspect --format '{{.State.StartedAt}} {{.State.Status}}' app-web-1"
    before = docker.sh(started)
    [child] = docker.fork()
    assert serves(child)
    checkpoint = child.checkpoint()
    child.sh("docker rm -f app-web-1")
    child.do("rollback", snapshot=checkpoint)
    child.do("park")
    child.do("resume")
    assert serves(child)
    assert child.sh(started) == before
    child.remove()


def test_a_containers_generator_is_renewed(docker):
    start_drawing(docker, "docker")
    twins = docker.fork(2, identity="identical")
    children = docker.fork(2)
    assert len({draw(box) for box in twins}) == 1
    reported = {
        process["program"]: process["reason"] for process in children[0].record["uncovered"]
    }
    assert not any(name.startswith("python") for name in reported)
    assert "cannot be found" not in reported.get("dockerd", "")
    assert len({draw(box) for box in [docker, *children]}) == 3
    for box in twins + children:
        box.remove()


def test_an_image_is_built_inside_and_a_containers_memory_is_limited(docker):
    docker.sh("printf 'FROM small\\nRUN echo built >/note' | docker build -q -t mine -")
    limited = "docker run --rm --memory 32m mine cat /note /sys/fs/cgroup/memory.max"
    assert docker.sh(limited).split()[-2:] == ["built", str(32 << 20)]


def test_podman_runs_on_a_bridge_and_an_overlay_and_is_renewed(unclone):
    recipe = 'name = "pods"\nmemory = "1GiB"\npackages = ["podman", "netavark", "aardvark-dns"]'
    unclone("template", "build", unclone.recipe(recipe), timeout=1800)
    box = unclone.api().create(template="pods")
    load_image(box, "podman")
    assert "overlay" in box.sh("podman info --format '{{.Store.GraphDriverName}}'")
    box.sh("podman run -d -p 8080:80 small httpd -f -p 80 -h /etc")
    start_drawing(box, "podman")
    children = box.fork(2)
    assert all(serves(child) for child in children)
    assert len({draw(one) for one in [box, *children]}) == 3
