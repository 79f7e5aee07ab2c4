"""Builds the tests' programs in C, Go and Rust, with libraries from their registries."""

import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT
from talking import PROGRAMS

TOOLS = ROOT / "build" / "tools"


def require(command, oldest):
    if not shutil.which(command[0]):
        pytest.skip(f"there is no {command[0]}")
    version = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if int(re.search(r"1\.(\d+)", version)[1]) < oldest:
        pytest.skip(f"{command[0]} is older than 1.{oldest}")


def c_program(folder, source, *options, name="program", compiler=("cc",)):
    flags = ["-O2", "-s", "-Wall", "-Wextra", "-Werror"]
    command = [*compiler, *flags, PROGRAMS / source, *options, "-o", folder / name]
    subprocess.run(command, check=True)
    return (folder / name).read_bytes()


def go(folder, *arguments, release="local", cgo=False):
    """`release` is one such as "go1.27.0", which the installed Go then fetches."""
    require(["go", "version"], 22)
    env = {"GOTOOLCHAIN": release, "CGO_ENABLED": str(int(cgo)), "GOCACHE": f"{TOOLS}/go-cache"}
    subprocess.run(["go", *arguments], cwd=folder, env=os.environ | env, check=True)


def go_program(folder, *sources, flags=(), **options):
    """Stripped, and static unless it has cgo."""
    files = [PROGRAMS / "go" / source for source in sources]
    go(folder, "build", "-ldflags=-s -w", *flags, "-o", "program", *files, **options)
    return (folder / "program").read_bytes()


def rust_program(name, profile="dev", static=False):
    require(["cargo", "--version"], 85)
    project = TOOLS / "rust-programs"
    shutil.copytree(PROGRAMS / "rust", project, dirs_exist_ok=True)
    command = ["cargo", "--quiet", "build", "--bin", name, "--profile", profile]
    target = project / "target"
    env = {"CARGO_TARGET_DIR": str(target), "RUSTFLAGS": "-Ctarget-feature=+crt-static" * static}
    if static:
        command += ["--target", "x86_64-unknown-linux-gnu"]
        target /= command[-1]
    subprocess.run(command, cwd=project, env=os.environ | env, check=True)
    return (target / profile.replace("dev", "debug") / name).read_bytes()
