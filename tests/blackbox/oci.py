"""Images that tests assemble themselves, and a real registry on loopback that serves them.

A layer is a tar, as bytes, and an image is a list of layers with a configuration:

    lower = oci.layer([oci.host("bin/sh", "/bin/busybox"), oci.file("etc/old", "text", uid=70000)])
    upper = oci.layer([oci.whiteout("etc/old"), oci.symlink("lib", "usr/lib")])
    image = oci.Image([lower, upper], {"Env": ["A=1"], "User": "70000", "WorkingDir": "/etc"})

    image.write_layout(tmp_path / "layout")      # returns "oci:/.../layout"
    image.write_archive(tmp_path / "saved.tar")  # returns "docker-archive:/.../saved.tar"
    with oci.registry(tmp_path / "registry") as server:
        server.push(image, "team/app:1")         # returns "docker://127.0.0.1:PORT/team/app:1"

Every kind of entry takes `mode`, `uid`, `gid`, `mtime` and `xattrs` (a dict). Names are written as
they are given, so they can be hostile.
"""

import base64
import contextlib
import dataclasses
import gzip
import hashlib
import http.client
import io
import json
import os
import shutil
import socket
import stat
import subprocess
import tarfile
import urllib.parse
from pathlib import Path

import pytest
from harness import eventually

USER = "tester"
PASSWORD = "not-to-be-shown"
CREDENTIALS = f"{USER}:{PASSWORD}"
PASSWORD_BCRYPT = "$2b$04$LUE8aWW.GyKmq0NifeERfeOdfA8bdgs7ZLZcAeutO/Ta2ifETmnki"
MEDIA = "application/vnd.oci.image"


def _entry(name, kind, content=b"", xattrs=None, **fields):
    header = tarfile.TarInfo(os.fsdecode(name))
    header.type, header.size, header.mtime = kind, len(content), 1_700_000_000
    header.mode = {tarfile.DIRTYPE: 0o755, tarfile.SYMTYPE: 0o777}.get(kind, 0o644)
    for field, value in fields.items():
        setattr(header, field, value)
    header.pax_headers = {
        f"SCHILY.xattr.{key}": os.fsdecode(value) for key, value in (xattrs or {}).items()
    }
    return [(header, content)]


def file(name, content=b"", **fields):
    return _entry(name, tarfile.REGTYPE, os.fsencode(content), **fields)


def folder(name, **fields):
    return _entry(name, tarfile.DIRTYPE, **fields)


def symlink(name, target, **fields):
    return _entry(name, tarfile.SYMTYPE, linkname=target, **fields)


def hard_link(name, target, **fields):
    return _entry(name, tarfile.LNKTYPE, linkname=target, **fields)


def device(name, major, minor, **fields):
    return _entry(name, tarfile.CHRTYPE, devmajor=major, devminor=minor, **fields)


def fifo(name, **fields):
    return _entry(name, tarfile.FIFOTYPE, **fields)


def whiteout(name):
    """Deletes what lower layers have at `name`."""
    parent, last = os.path.split(name)
    return file(os.path.join(parent, f".wh.{last}"))


def opaque(name):
    """Deletes what lower layers have in the folder `name`."""
    return file(os.path.join(name, ".wh..wh..opq"))


def host(name, source, **fields):
    """A file or a whole folder of this host, with its modes. Links within a folder stay links."""
    source = Path(source)
    own = {"mode": stat.S_IMODE(source.stat().st_mode), **fields}
    if not source.is_dir():
        return file(name, source.read_bytes(), **own)
    entries = folder(name, **own)
    for child in sorted(source.iterdir()):
        inner = os.path.join(name, child.name)
        if child.is_symlink():
            entries += symlink(inner, os.readlink(child), **fields)
        elif child.is_dir() or child.is_file():
            entries += host(inner, child, **fields)
    return entries


def layer(entries):
    """A tar of what the functions above return, in the order given."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for group in entries:
            for header, content in group:
                tar.addfile(header, io.BytesIO(content))
    return packed.getvalue()


def digest(blob):
    return "sha256:" + hashlib.sha256(blob).hexdigest()


def _descriptor(kind, blob):
    return {"mediaType": f"{MEDIA}.{kind}", "digest": digest(blob), "size": len(blob)}


def _json(value):
    return json.dumps(value).encode()


@dataclasses.dataclass
class Image:
    layers: list
    #: Env, User, WorkingDir, Entrypoint, Cmd.
    config: dict = dataclasses.field(default_factory=dict)
    architecture: str = "amd64"
    #: Whether a layout or a registry gets the layers in gzip.
    compressed: bool = True

    def configuration(self):
        rootfs = {"type": "layers", "diff_ids": [digest(tar) for tar in self.layers]}
        platform = {"architecture": self.architecture, "os": "linux"}
        return _json({**platform, "config": self.config, "rootfs": rootfs})

    def parts(self):
        """The manifest, and the blobs that it names."""
        kind = "layer.v1.tar+gzip" if self.compressed else "layer.v1.tar"
        blobs = [gzip.compress(tar, 1, mtime=0) if self.compressed else tar for tar in self.layers]
        configuration = self.configuration()
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{MEDIA}.manifest.v1+json",
            "config": _descriptor("config.v1+json", configuration),
            "layers": [_descriptor(kind, blob) for blob in blobs],
        }
        return _json(manifest), [configuration, *blobs]

    def write_layout(self, path, tag="latest"):
        """Writes an OCI layout whose index names only this image, and returns its reference."""
        manifest, blobs = self.parts()
        (path / "blobs/sha256").mkdir(parents=True, exist_ok=True)
        for blob in [manifest, *blobs]:
            (path / "blobs" / digest(blob).replace(":", "/")).write_bytes(blob)
        listed = _descriptor("manifest.v1+json", manifest)
        listed["annotations"] = {"org.opencontainers.image.ref.name": tag}
        (path / "index.json").write_bytes(_json({"schemaVersion": 2, "manifests": [listed]}))
        (path / "oci-layout").write_bytes(_json({"imageLayoutVersion": "1.0.0"}))
        return f"oci:{path}"

    def write_archive(self, path, tag="test:latest"):
        """Writes what `docker save` does, and returns its reference."""
        configuration = self.configuration()
        name = digest(configuration).removeprefix("sha256:") + ".json"
        tars = {f"{number:064x}/layer.tar": tar for number, tar in enumerate(self.layers)}
        manifest = _json([{"Config": name, "RepoTags": [tag], "Layers": list(tars)}])
        files = {**tars, name: configuration, "manifest.json": manifest}
        path.write_bytes(layer(file(*item) for item in files.items()))
        return f"docker-archive:{path}"


def busybox(*entries):
    """A small image with the usual commands, and an account `app`."""
    listed = subprocess.run(["/bin/busybox", "--list"], capture_output=True, text=True, check=True)
    own = [
        host("bin/busybox", "/bin/busybox"),
        *(symlink(f"bin/{name}", "busybox") for name in listed.stdout.split() if name != "busybox"),
        file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:700:701::/:/bin/sh\n"),
        file("etc/group", "root:x:0:\napp:x:701:\n"),
        folder("tmp", mode=0o1777),
    ]
    return Image([layer([*own, *entries])], {"Env": ["PATH=/bin"], "Cmd": ["sh"]})


@dataclasses.dataclass
class Registry:
    #: "127.0.0.1:PORT". It speaks plain HTTP, and wants CREDENTIALS if it is private.
    host: str
    log: Path

    def _ask(self, method, url, body=None, kind="application/octet-stream"):
        login = "Basic " + base64.b64encode(CREDENTIALS.encode()).decode()
        with contextlib.closing(http.client.HTTPConnection(self.host, timeout=60)) as connection:
            connection.request(method, url, body, {"Authorization": login, "Content-Type": kind})
            reply = connection.getresponse()
            assert reply.status < 300, reply.read()
            return reply.headers

    def answers(self):
        with contextlib.suppress(ConnectionError):
            return bool(self._ask("GET", "/v2/"))
        return False

    def push(self, image, name="test:latest"):
        """Uploads the image as NAME:TAG, and returns its reference."""
        repository, tag = name.split(":")
        manifest, blobs = image.parts()
        for blob in blobs:
            started = self._ask("POST", f"/v2/{repository}/blobs/uploads/")
            upload = urllib.parse.urlsplit(started["Location"])
            self._ask("PUT", f"{upload.path}?{upload.query}&digest={digest(blob)}", blob)
        self._ask("PUT", f"/v2/{repository}/manifests/{tag}", manifest, f"{MEDIA}.manifest.v1+json")
        return f"docker://{self.host}/{name}"

    def downloads(self, image):
        """How many times one of the image's layers has been asked for."""
        asked = [line for line in self.log.read_text().splitlines() if '"GET /v2/' in line]
        layers = [digest(blob) for blob in image.parts()[1][1:]]
        return sum(name in line for line in asked for name in layers)


@contextlib.contextmanager
def registry(path, private=True):
    """Runs Debian's docker-registry on a free port of loopback, with its files in `path`."""
    if not shutil.which("docker-registry"):
        pytest.skip("docker-registry is not installed")
    path.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        server = Registry(f"127.0.0.1:{probe.getsockname()[1]}", path / "log")
    (path / "htpasswd").write_text(f"{USER}:{PASSWORD_BCRYPT}\n")
    settings = {
        "version": "0.1",
        "log": {"level": "error"},
        "storage": {"filesystem": {"rootdirectory": str(path / "data")}},
        "http": {"addr": server.host},
    }
    if private:
        settings["auth"] = {"htpasswd": {"realm": "tests", "path": str(path / "htpasswd")}}
    (path / "config.yml").write_bytes(_json(settings))
    command = ["docker-registry", "serve", path / "config.yml"]
    with server.log.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            eventually(server.answers, "the registry answers")
            yield server
        finally:
            process.kill()
