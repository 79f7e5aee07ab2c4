"""Go's and Rust's generators, which the agent finds from outside. `identical` is the control."""

import json
import shutil
import subprocess

import pytest
from compilers import TOOLS, go, go_program, rust_program
from harness import some
from talking import PROGRAMS, ask, compare, keys_of, put, start

GO_RELEASES = ["go1.22.0", "go1.24.0", "go1.25.0", "go1.26.0", "go1.27.0"]
UNSEEN = "it runs without Unclone's hooks, so its generators cannot be seen"


def run(box, name, program, before=""):
    box.write(f"/srv/{name}", program, mode="755")
    return start(box, name, f"{before} /srv/{name}")


def copy_in_every_way(parent, names):
    """Each program's next answer in each copy. The grandchildren's parent has drawn nothing."""
    copies = {"identical": parent.fork(2, identity="identical")}
    copies |= {"replay": parent.fork(1, identity="replay"), "fresh": parent.fork(1)}
    copies["fresh"] += copies["fresh"][0].fork(2)
    named = {p["program"]: p["reason"] for b in copies["fresh"] for p in b.record["uncovered"]}
    copies["replay"].append(parent)
    found = {
        name: {mode: [ask(box, name) for box in boxes] for mode, boxes in copies.items()}
        for name in names
    }
    parent.api.remove_all()
    return found, named


def check_go(answers, program, **env):
    new_threads = {
        mode: [set(answer["new_threads"].split()) for answer in copies]
        for mode, copies in answers.items()
    }
    assert set.intersection(*new_threads["identical"])
    assert len(set.union(*new_threads["fresh"])) == sum(map(len, new_threads["fresh"]))
    seeded, unseeded = (some(keys_of(answers["fresh"][0], kind)) for kind in ("seeded", "unseeded"))
    seeded, unseeded = set(seeded), set(unseeded)
    assert compare(answers["identical"])[0] >= seeded | unseeded
    same, different = compare(answers["replay"])
    assert same >= seeded | unseeded
    assert "crypto" in different
    assert compare([*answers["fresh"], answers["replay"][0]]) == (
        seeded,
        unseeded | {"crypto", "new_threads"},
    )
    check_seeded(answers, program, env)


def check_rust(answers, program):
    seeded, crypto = (keys_of(answers["fresh"][0], kind) for kind in ("seeded", "crypto"))
    assert len(crypto) == 15
    assert compare(answers["identical"])[0] >= crypto - keys_of(crypto, "crypto_spent")
    assert compare(answers["fresh"] + answers["replay"]) == (seeded, crypto)
    check_seeded(answers, program, {})


def check_seeded(answers, program, env):
    """The sequences are those of a machine without Unclone."""
    done = subprocess.run(
        [program], input="\n", env=env, capture_output=True, text=True, check=True
    )
    here = json.loads(done.stdout.splitlines()[1])
    for key in some(keys_of(here, "seeded")):
        assert answers["fresh"][0][key] == here[key], key


def saved(folder, program):
    (folder / "here").write_bytes(program)
    (folder / "here").chmod(0o755)
    return folder / "here"


@pytest.mark.slow
def test_gos_unseeded_generators_are_renewed_in_fresh_clones_on_every_thread(box, tmp_path):
    program = go_program(tmp_path, "draws.go")
    seeding = {"SEED": "7", "GODEBUG": "randseednop=0,fips140=on"}
    run(box, "plain", program)
    run(box, "seeding", program, " ".join(["env", *(f"{k}={v}" for k, v in seeding.items())]))
    run(box, "spinning", program, "nice -n 19 env SPIN=1 GOMAXPROCS=2")
    found, named = copy_in_every_way(box, ["plain", "seeding", "spinning"])
    assert named == {}
    check_go(found["plain"], saved(tmp_path, program))
    check_go(found["spinning"], saved(tmp_path, program))
    check_go(found["seeding"], saved(tmp_path, program), **seeding)


@pytest.mark.slow
def test_go_is_renewed_in_each_release(box, tmp_path):
    programs = {name: go_program(tmp_path, "draws.go", release=name) for name in GO_RELEASES}
    for name, program in programs.items():
        run(box, name, program)
    found, named = copy_in_every_way(box, programs)
    assert named == {}
    for name, program in programs.items():
        check_go(found[name], saved(tmp_path, program))


@pytest.mark.slow
def test_go_is_renewed_however_it_is_linked(box, tmp_path):
    def build(mode):
        sources = ["draws.go", "library.go"]
        return go_program(tmp_path, *sources, flags=[f"-buildmode={mode}"], cgo=True)

    with_cgo = build("exe")
    run(box, "cgo", with_cgo)
    run(box, "cgo_pie", build("pie"))
    run(box, "contained", with_cgo, "unshare --pid --fork")
    box.write("/srv/library.so", build("c-shared"))
    host = "import ctypes; ctypes.CDLL('/srv/library.so').Serve()"
    start(box, "library", f'python3 -c "{host}"')
    found, named = copy_in_every_way(box, ["cgo", "cgo_pie", "contained", "library"])
    assert named == {}
    for answers in found.values():
        check_go(answers, saved(tmp_path, with_cgo))


@pytest.mark.slow
def test_go_is_renewed_in_a_program_that_has_a_loader_but_no_c_library(box, tmp_path):
    program = go_program(tmp_path, "draws.go", flags=["-buildmode=pie"])
    box.write("/srv/once", program, mode="755")
    box.sh("/srv/once </dev/null")
    run(box, "pie", program)
    found, named = copy_in_every_way(box, ["pie"])
    assert named == {}
    check_go(found["pie"], saved(tmp_path, program))


@pytest.mark.slow
def test_what_stays_shared_in_a_go_program_is_named(box, tmp_path):
    shutil.copy(PROGRAMS / "go/ids/ids.go", tmp_path)
    go(tmp_path, "mod", "init", "ids")
    go(tmp_path, "mod", "tidy")
    go(tmp_path, "build", "-ldflags=-s -w")
    run(box, "ids", (tmp_path / "ids").read_bytes())

    def run_main(name, package, statement, release):
        source = f"""package main; import ("os"; "{package}")
            func main() {{ {statement}; os.Stdout.WriteString("0\\n")
                os.Stdin.Read([]byte{{0}}) }}"""
        folder = tmp_path.parent / f"go-{name}"
        folder.mkdir()
        run(box, name, go_program(folder, saved_as(folder / "main.go", source), release=release))

    run_main("old", "math/rand", "println(rand.Int())", "go1.21.0")
    run_main("old_and_plain", "time", "time.Now()", "go1.21.0")
    run_main("tls", "crypto/tls", "tls.Server(nil, &tls.Config{}).ConnectionState()", "local")

    children = box.fork(2)
    named = {process["program"]: process["reason"] for process in children[0].record["uncovered"]}
    assert named.keys() == {"ids", "old", "tls"}
    assert "1.22 or later" in named["old"]
    assert "session tickets" in named["tls"]
    modules = ["ObjectID", "rs/xid", "oklog/ulid", "ksuid", "google/uuid"]
    assert [module for module in modules if module in named["ids"]] == modules[:3]
    assert compare([ask(child, "ids") for child in children])[1] >= {"ksuid", "uuid"}


def saved_as(path, text):
    path.write_text(text)
    return path


def test_rusts_thread_generators_are_renewed_at_every_restore_and_nothing_else_is(box, tmp_path):
    program = rust_program("draws")
    run(box, "draws", program)
    run(box, "own_seed", rust_program("own_seed"))
    found, named = copy_in_every_way(box, ["draws", "own_seed"])
    check_rust(found["draws"], saved(tmp_path, program))
    assert compare(found["own_seed"]["fresh"]) == ({"own"}, {"thread"})
    assert named == {"own_seed": "own_seed has drawn random bytes, and may still hold them"}


@pytest.mark.slow
def test_rust_is_renewed_however_it_is_built(box, tmp_path):
    programs = {"static": rust_program("draws", "release", static=True)}
    programs["lto"] = rust_program("draws", "lto")
    for name, program in programs.items():
        run(box, name, program)
    found, named = copy_in_every_way(box, programs)
    assert named == {"static": UNSEEN}
    for name, program in programs.items():
        check_rust(found[name], saved(tmp_path, program))


@pytest.mark.slow
def test_a_static_rust_program_is_covered_unless_it_may_have_another_generator(box):
    for name in ("plain", "own_seed"):
        run(box, name, rust_program(name, "release", static=True))
    found, named = copy_in_every_way(box, ["plain"])
    assert named == {"own_seed": UNSEEN}
    assert compare(found["plain"]["identical"])[0] == {"thread", "count"}
    assert compare(found["plain"]["fresh"] + found["plain"]["replay"]) == ({"count"}, {"thread"})


def test_a_thread_generator_in_an_unknown_layout_is_a_cryptographic_gap(box):
    run(box, "old", rust_program("old"))
    [child] = box.fork(identity="identical")
    [process] = child.record["uncovered"]
    assert "the thread generator of Rust's rand in old is older than 0.8" in process["reason"]


def test_rust_is_renewed_inside_a_wheel_and_an_addon(box, tmp_path):
    wheel = TOOLS / "wheels" / "uuid_utils"
    addon = TOOLS / "node_modules" / "@napi-rs" / "uuid-linux-x64-gnu" / "uuid.linux-x64-gnu.node"
    for path in [*wheel.glob("*.so"), wheel / "__init__.py"]:
        box.write(f"/srv/uuid_utils/{path.name}", path.read_bytes())
    box.write("/srv/uuid.node", addon.read_bytes())
    put(box, "wheel_ids.py", "addon_ids.js")
    start(box, "wheel", "python3 /srv/wheel_ids.py")
    start(box, "addon", "node /srv/addon_ids.js")
    found, named = copy_in_every_way(box, ["wheel", "addon"])
    assert named == {}
    for answers in found.values():
        keys = answers["fresh"][0].keys()
        assert compare(answers["identical"])[0] == keys
        assert compare(answers["fresh"] + answers["replay"])[1] == keys
