"""Templates from Dockerfiles, built by buildah in a VM. Base images come from a real registry."""

import secrets
import textwrap

import pytest
from harness import data_of

import oci

TOKEN = secrets.token_hex(16)

APP = """
    ARG BASE
    FROM ${BASE} AS tools
    ARG GREETING=hello
    RUN --mount=type=secret,id=token --mount=type=cache,target=/cache <<END
    wc -c </run/secrets/token >/length
    echo "$GREETING" >/greeting
    echo run >>/cache/runs
    cp /cache/runs /runs
    END

    FROM never-pulled AS unused

    FROM ${BASE}
    COPY --from=tools /length /greeting /runs /srv/
    COPY --chown=700:701 . /srv/app/
    ENV COLOUR="dark red" PATH=/srv/app/bin:$PATH
    USER app
    WORKDIR /srv/app
    ENTRYPOINT ["sh", "-c", "echo $0 >started; exec sleep 9999"]
    CMD ["argument"]
"""


@pytest.fixture(scope="module")
def registry(unclone, tmp_path_factory):
    with oci.registry(tmp_path_factory.mktemp("registry"), private=False) as server:
        unclone.api(registries=server.host, insecure_registries=server.host)
        yield server


@pytest.fixture(scope="module")
def busybox(registry):
    return registry.push(oci.busybox(), "busybox:1").removeprefix("docker://")


def context(folder, dockerfile, **files):
    for name, text in {"Dockerfile": textwrap.dedent(dockerfile), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def build(unclone, folder, *options, name="app", status=0):
    """Returns what it tells."""
    command = ["template", "build", folder, "--name", name, "--memory", "128MiB", *options]
    return unclone.fails(status, *command, env={"TOKEN": TOKEN}, timeout=1800)


def sh(unclone, script, name="app"):
    return unclone("run", name, "--", "sh", "-ec", script)


@pytest.fixture(scope="module")
def app(unclone, busybox, tmp_path_factory):
    files = {"bin/tool": "#!/bin/sh\necho a tool", "a.log": "", "keep.log": "", ".git/HEAD": ""}
    folder = context(tmp_path_factory.mktemp("app"), APP, **files)
    (folder / ".dockerignore").write_bytes(b"\xef\xbb\xbf.git\r\n*.log\r\n!keep.log\r\nDockerfile")
    (folder / "bin/tool").chmod(0o755)
    options = [folder, "--build-arg", f"BASE={busybox}", "--secret", "id=token,env=TOKEN"]
    return options, build(unclone, *options)


def test_a_dockerfile_is_built_as_docker_builds_it(unclone, app):
    _, told = app
    assert "line 16: COPY --chown=700:701 . /srv/app/" in told
    seen = sh(unclone, "id -un; pwd; echo $COLOUR; tool; cat started ../length ../greeting; ls -A")
    assert seen.split("\n") == [
        *["app", "/srv/app", "dark red", "a tool", "argument", "32", "hello"],
        *[".dockerignore", "bin", "keep.log", "started"],
    ]
    assert sh(unclone, "stat -c %u:%g bin/tool; test ! -e /cache -a ! -e /length") == "700:701"


def test_a_secret_is_in_no_layer_and_in_nothing_that_is_told(unclone, app):
    _, told = app
    assert TOKEN not in told
    layers = [data_of(layer) for layer in unclone.home.glob("layers/*")]
    assert any(b"echo a tool" in layer for layer in layers)
    assert not any(TOKEN.encode() in layer for layer in layers)


def test_an_unchanged_dockerfile_starts_no_vm(unclone, app):
    options, first = app
    assert "booting" in first
    assert "booting" not in build(unclone, *options)


@pytest.mark.slow
def test_unchanged_steps_are_cached_within_the_tenant_alone(unclone, app):
    options, _ = app
    (options[0] / "new").write_text("text")
    told = build(unclone, *options, name="second")
    assert "cached" in told.split("line 5: RUN")[1].split("line ")[0]
    assert sh(unclone, "cat new ../runs", "second") == "textrun"

    build(unclone, *options, "--build-arg", "GREETING=hi", name="second")
    assert sh(unclone, "cat ../greeting ../runs", "second").split() == ["hi", "run", "run"]

    assert "cached" not in build(unclone, *options, "--tenant", "ada")
    assert "cached: every" not in build(unclone, *options, "--no-cache", name="second")
    assert sh(unclone, "cat ../runs", "second") == "run"


@pytest.mark.slow
def test_a_failed_step_is_named_and_those_before_it_are_kept(unclone, busybox, tmp_path):
    start = f"FROM {busybox}\r\nRUN cat /proc/sys/kernel/random/uuid | tee /drawn\r\n"
    failing = context(tmp_path, start + "RUN echo the $((6 * 7)) cause; exit 3")
    told = build(unclone, failing, "-v", name="mended", status=125)
    error = told[told.index("Dockerfile:3: RUN echo") :]
    assert "the 42 cause" in error
    build(unclone, context(tmp_path, start), name="mended")
    assert sh(unclone, "cat /drawn", "mended") in told


@pytest.mark.slow
def test_the_rest_of_the_language_through_a_template_file_and_the_api(unclone, busybox, tmp_path):
    dockerfile = rf"""
        # syntax=docker/dockerfile:1
        ARG BUILDPLATFORM=linux/amd64
        from --platform=$BUILDPLATFORM {busybox} as first
        SHELL ["/bin/env", "VIA=shell", "sh", "-c"]
        ARG WORD
        FROM first AS wanted
        COPY --chmod=755 <<EOT /bin/made
        #!/bin/sh
        # It isn't a shell that replaces these.
        echo '$WORD' "\$1"
        EOT
        ADD files.tar /unpacked/
        COPY --link --from={busybox} /etc/passwd /copied
        RUN --mount=type=secret,id=token,env=SECRET --mount=source=note,target=/note \
            echo $VIA ${{#SECRET}} $(cat /note) >/seen && rm /bin/vi && ln /seen /linked
        USER 700
        WORKDIR /work/here
        HEALTHCHECK CMD test -e /work/here/up
        CMD sleep 2; echo $VIA >up; exec sleep 9999
        FROM wanted
        RUN false
    """
    context(tmp_path / "docker", dockerfile.lstrip("\n"), note="noted")
    (tmp_path / "docker/files.tar").write_bytes(oci.layer([oci.file("inner", "unpacked")]))
    (tmp_path / "full.toml").write_text("""
        name = "full"
        from = "dockerfile:docker"
        target = "wanted"
        args = { WORD = "given" }
        memory = "128MiB"
        run = [{ command = "cp /seen /after", user = "root" }]
    """)
    key = unclone("key", "create")
    options = {"env": {"TOKEN": TOKEN, "UNCLONE_API_KEY": key}, "timeout": 1800}
    unclone("template", "build", tmp_path / "full.toml", "--secret", "token=env:TOKEN", **options)
    script = "made late; cat /after up /unpacked/inner; test -s /copied -a ! -e /bin/vi"
    assert sh(unclone, script, "full") == "given late\nshell 32 noted\nshell\nunpacked"
    assert not any(TOKEN.encode() in data_of(layer) for layer in unclone.home.glob("layers/*"))


@pytest.mark.slow
def test_a_step_that_has_failed_is_not_taken_from_an_older_build(unclone, busybox, tmp_path):
    dockerfile = f"""
        FROM scratch AS source
        COPY word /
        FROM {busybox}
        RUN --mount=from=source,target=/source grep good /source/word
    """
    build(unclone, context(tmp_path, dockerfile, word="good"), name="mounted")
    for _ in range(2):
        build(unclone, context(tmp_path, dockerfile, word="bad"), name="mounted", status=125)


@pytest.mark.slow
def test_a_secret_may_be_left_in_a_stage_but_not_in_the_image(unclone, busybox, tmp_path):
    leak = f"FROM {busybox}\nRUN --mount=type=secret,id=token cp /run/secrets/token /left\n"
    secret = ["--secret", "token=env:TOKEN"]
    told = build(unclone, context(tmp_path, leak), *secret, name="leak", status=125)
    assert "left the secret 'token'" in told
    clean = context(tmp_path, f"{leak}FROM {busybox}\nCOPY --from=0 /etc/passwd /copied")
    assert "not cached" in build(unclone, clean, *secret, name="leak")
    assert not any(TOKEN.encode() in data_of(layer) for layer in unclone.home.glob("layers/*"))


@pytest.mark.slow
def test_an_argument_that_is_a_key_is_stored_nowhere(unclone, busybox, tmp_path):
    folder = context(tmp_path, f"FROM {busybox}\nARG API_TOKEN\nRUN echo is $API_TOKEN")
    told = build(unclone, folder, "-v", "--build-arg", f"API_TOKEN={TOKEN}", name="keyed")
    assert "is ***" in told
    assert "API_TOKEN is a key" in told
    stored = [*unclone.home.glob("layers/*"), *unclone.home.glob("catalog*")]
    assert not any(TOKEN.encode() in data_of(file) for file in stored)


@pytest.mark.parametrize(
    ("dockerfile", "cause"),
    [
        ("", "Dockerfile:1: it has no FROM"),
        ("FROM scratch\nRUNN true", "Dockerfile:2: "),
        ("FROM scratch\nRUN <<END\ntrue", "Dockerfile:2: "),
        ("FROM --platform=linux/arm64 scratch", "sandboxes are linux/amd64"),
        ("ARG BASE\nFROM $BASE", "is an ARG missing?"),
        ("FROM HOST/missing:1", "Dockerfile:1: FROM HOST/missing:1"),
    ],
)
def test_a_mistake_is_named_before_any_vm_starts(unclone, registry, tmp_path, dockerfile, cause):
    folder = context(tmp_path, dockerfile.replace("HOST", registry.host))
    told = build(unclone, folder, name="wrong", status=2)
    assert cause.replace("HOST", registry.host) in told
    assert "booting" not in told


def test_a_login_is_not_sent_to_every_registry(unclone, busybox, tmp_path):
    folder = context(tmp_path, f"FROM {busybox}\nCOPY --from=127.0.0.1:1/other /a /a")
    told = build(unclone, folder, "--secret", "registry=env:TOKEN", name="wrong", status=2)
    assert "several registries" in told


def test_an_image_runs_with_no_file_at_all(unclone, registry, busybox):
    assert sh(unclone, "id -u app", f"docker://{busybox}") == "700"
    asked = registry.log.read_text()
    assert sh(unclone, "id -u app", f"docker://{busybox}") == "700"
    assert registry.log.read_text() == asked
