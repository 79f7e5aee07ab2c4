"""Ruby, Perl, PHP, bash, PostgreSQL and Redis. `identical` forks are the control."""

import shlex
import shutil
import subprocess

import pytest
from back_end import SLOWNESS
from harness import ROOT, some
from interpreters import PERL, PHP, RUBY, RUBY_SEEDING, SEEDED, UNSEEDED, perl, php, ruby
from talking import compare, put

pytestmark = pytest.mark.slow

FAMILIES = ROOT / "guest" / "probes" / "families"
PROBES = {
    "ruby": "ruby /srv/ruby.rb",
    "perl": "perl /srv/perl.pl",
    "php": "php -n /srv/php.php",
    "bash": "bash /srv/bash.sh",
    "postgresql": "bash /srv/postgresql.sh",
    "redis": "bash /srv/redis.sh",
}
# These are new after every restore. All but the last come straight from the kernel.
SECRETS = {"ruby_secure_random", "php_uniqid", "bash_srandom", "postgresql_uuid", "redis_genpass"}
SESSION = """(echo "SELECT random(), setseed(0.7) \\g /dev/null"
    while echo "SELECT random();"; do read -r || break; done) |
    $(ls /usr/lib/postgresql/*/bin/psql) -XqAt -U postgres -h /tmp/postgresql.*"""
SET_SEED = {"postgresql_setseed": f"bash -c {shlex.quote(SESSION)}"}


def hear(box, names, first=""):
    """One line from each program. A probe's line has several values."""
    lines = box.sh(
        f"""for name in {" ".join(names)}; do
          {first}
          read -r -t {200 * SLOWNESS} line <>/run/$name.out || {{ cat /run/$name.err; false; }}
          echo "$line"
        done"""
    ).splitlines()
    values = {}
    for name, line in zip(names, lines, strict=True):
        values |= (
            dict(pair.split("=") for pair in line.split("\t")) if "=" in line else {name: line}
        )
    return values


def ask(box, names):
    return hear(box, names, "echo 1<>/run/$name.in")


def start(box, programs, path="/usr/bin"):
    for command in set(programs.values()) & set(PROBES.values()):
        name = command.rsplit("/", 1)[1]
        box.write(f"/srv/{name}", (FAMILIES / name).read_bytes())
    box.sh("mkfifo " + " ".join(f"/run/{name}.{{in,out}}" for name in programs))
    jobs = (
        f"{command} <>/run/{name}.in 1<>/run/{name}.out 2>/run/{name}.err &\n"
        for name, command in programs.items()
    )
    box.start(["bash", "-c", f"PATH={path}:$PATH\n{''.join(jobs)} wait"])
    hear(box, programs)


def copies_of(parent, names):
    """The next draws in copies of a sandbox. Each pair is made from a fresh clone of its own."""
    found = {"identical": [ask(box, names) for box in parent.fork(2, identity="identical")]}
    first, second = parent.fork(2)
    found["uncovered"] = first.record["uncovered"]
    # No program has drawn since the first fork.
    [grandchild], [replay] = first.fork(), first.fork(identity="replay")
    found["fresh"] = [ask(box, names) for box in (parent, first, second, grandchild)]
    found["replay"] = [found["fresh"][1], ask(replay, names)]
    found["clones"] = first, second
    return found


@pytest.fixture(scope="module")
def answers(with_runtimes):
    api = with_runtimes.api()
    parent = api.create(template="runtimes")
    put(parent, "fpm.py")
    programs = PROBES | UNSEEDED | SEEDED | {"fpm": "python3 /srv/fpm.py"}
    start(parent, programs)
    start(parent, SET_SEED)
    parent.start(["bash", "--norc", "-i"], terminal={"rows": 24, "columns": 80})
    yield copies_of(parent, programs | SET_SEED)
    api.remove_all()


def chosen_in(draws):
    return set(draws) & set(SEEDED | SET_SEED)


def test_fresh_clones_share_only_what_the_program_seeded(answers):
    draws = answers["fresh"][0]
    assert compare(answers["fresh"]) == (set(SEEDED | SET_SEED), set(draws) - chosen_in(draws))


def test_a_replay_repeats_all_but_the_secrets(answers):
    assert compare(answers["replay"]) == (set(answers["fresh"][0]) - SECRETS, SECRETS)


def test_without_renewal_the_draws_are_shared(answers):
    same, _ = compare(answers["identical"])
    assert same >= set(answers["fresh"][0]) - SECRETS | {"redis_genpass"}


def test_these_programs_and_servers_count_as_covered(answers):
    assert answers["uncovered"] == []


def test_seeded_sequences_are_those_of_a_machine_without_hooks(answers):
    box = answers["clones"][0]
    second_draws = (f"echo | {command} | tail -1" for command in (SEEDED | SET_SEED).values())
    script = "\n".join(second_draws)
    lines = box.sh(f"mv /etc/ld.so.preload /etc/off\n{script}\nmv /etc/off /etc/ld.so.preload")
    assert lines.splitlines() == [answers["fresh"][0][name] for name in SEEDED | SET_SEED]


def test_new_sessions_of_postgresql_draw_apart(answers):
    psql = (
        "/usr/lib/postgresql/*/bin/psql -XAt -U postgres -h /tmp/postgresql.* -c 'SELECT random()'"
    )
    draws = [line for box in answers["clones"] for line in box.sh(f"{psql}; {psql}").split()]
    assert len(set(map(float, draws))) == 4


def test_each_random_command_of_redis_draws_apart(answers):
    """Each picks among some 15 neighbours that the Mersenne Twister has chosen. So with only the C
    library's generator renewed, a tenth of the draws would agree."""
    fill = "for n = 1, 5000 do redis.call('set', n, 1); redis.call('sadd', 's', 'm' .. n); "
    fill += "redis.call('hset', 'h', n, 1); redis.call('zadd', 'z', n, n) end"
    parent = answers["clones"][1]
    client = "redis-cli -s /tmp/redis.*/socket"
    parent.sh(f'{client} eval "{fill}" 0')
    commands = ["randomkey", "srandmember s", "hrandfield h", "zrandmember z", "spop s"]
    script = "\n".join(f"{client} -r 100 {command}" for command in commands)
    [child] = parent.fork()
    pairs = list(zip(parent.sh(script).split(), child.sh(script).split(), strict=True))
    assert len(pairs) == 500
    assert sum(ours == theirs for ours, theirs in pairs) < 5


def test_what_a_script_may_hold_is_named(with_runtimes):
    box = with_runtimes.api().create(template="runtimes")
    holders = {
        "php": php(f"$engine = new Random\\Engine\\Xoshiro256StarStar(); {PHP}"),
        "ruby": ruby("pool = Random.urandom(4096);" + RUBY % "pool.slice!(0, 8).unpack1('H*')"),
        "perl": perl(f"open my $pool, '<', '/dev/urandom'; read $pool, my $id, 8; {PERL}"),
    }
    start(box, holders)
    [child] = box.fork()
    named = {process["program"][:3]: process["reason"] for process in child.record["uncovered"]}
    assert "Random\\Engine" in named["php"]
    assert all("may still hold" in named[name] for name in ("rub", "per"))


def test_a_seed_that_ruby_is_setting_at_the_capture_stays(with_runtimes):
    api = with_runtimes.api()
    box = api.create(template="runtimes")
    start(box, {"ruby": RUBY_SEEDING})
    for _ in range(8):
        parent, [box] = box, box.fork()
        parent.remove()
    assert ask(box, ["ruby"]) == {"ruby": "0"}
    api.remove_all()


def from_conda_forge(spec):
    """An archive of the package with all that it needs, and the folder that it unpacks to."""
    if not shutil.which("micromamba"):
        pytest.skip(f"there is no micromamba to get {spec} with")
    prefix = (ROOT / "build" / "tools").resolve() / "versions" / spec.replace("=", "-")
    if not prefix.exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", prefix, spec], check=True, capture_output=True)
    unused = ["*.a", "conda-meta", "doc", "include", "man", "ri", "x86_64-conda-linux-gnu"]
    command = ["tar", "-cP", *(f"--exclude={name}" for name in unused), prefix]
    return subprocess.run(command, check=True, capture_output=True).stdout, prefix


def with_version(api, spec):
    archive, prefix = from_conda_forge(spec)
    box = api.create(template="runtimes")
    box.write("/srv/version.tar", archive)
    box.sh("tar -xPf /srv/version.tar; rm /srv/version.tar")
    return box, prefix / "bin"


@pytest.mark.parametrize(
    "spec",
    [
        "ruby=3.3",
        "ruby=4.0",
        "perl=5.20.3.1=1",  # without threads
        "perl=5.44",
        "php=8.5",
        "bash=5.0",
        "postgresql=18",
        "redis-server=8.8",
        "valkey-server=9.1",
    ],
)
def test_other_versions_are_renewed_too(with_runtimes, spec):
    api = with_runtimes.api()
    box, path = with_version(api, spec)
    family = spec.split("=")[0].removesuffix("-server").replace("valkey", "redis")
    box.sh(f"test ! -e {path}/valkey-server || ln -sf valkey-server {path}/redis-server")
    programs = {
        name: command
        for name, command in (PROBES | UNSEEDED | SEEDED).items()
        if name.startswith(family) and not ("thread" in name and spec.startswith("perl=5.20"))
    }
    start(box, programs, path)
    assert box.sh(f"ls -l /proc/*/exe 2>/dev/null | grep -c {path}") != "0"
    found = copies_of(box, programs)
    draws = set(found["fresh"][0])
    assert found["uncovered"] == []
    assert compare(found["identical"])[0] >= set(some(draws - SECRETS))
    # $SRANDOM is new in 5.1.
    shared = chosen_in(draws) | ({"bash_srandom"} if spec == "bash=5.0" else set())
    assert compare(found["fresh"]) == (shared, draws - shared)
    assert compare(found["replay"])[0] >= draws - SECRETS
    api.remove_all()


def test_a_version_that_is_not_recognised_is_named_and_left_alone(with_runtimes):
    api = with_runtimes.api()
    box, path = with_version(api, "perl=5.22.0.1")
    start(box, {"perl": perl(PERL)}, path)
    [child] = box.fork()
    assert ["not recognised" in process["reason"] for process in child.record["uncovered"]] == [
        True
    ]
    assert ask(child, ["perl"]) == ask(box, ["perl"])
    api.remove_all()
