"""What the hooks cost, for `unclone bench`. Runs in a guest, as root: hook_costs.py ROUNDS

Prints lines of "FIGURE VALUE". Each figure is sampled in turns with its twin, whose name ends in
"_unhooked" and whose process was started while /etc/ld.so.preload was empty. Programs that the
guest lacks are left out.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

PRELOAD = Path("/etc/ld.so.preload")
SAMPLES_PER_PROCESS = 10

# Each answers a figure's name with a sample: nanoseconds for a draw, milliseconds for a handshake.
PYTHON_WORKER = """
import os, random, ssl, sys, timeit
import numpy

server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
server.load_cert_chain("/run/tls.pem")
client.check_hostname, client.verify_mode = False, ssl.CERT_NONE

def handshake():
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(back, there), server.wrap_bio(there, back, server_side=True)
    for end in ends * 2:
        try:
            end.do_handshake()
        except ssl.SSLWantReadError:
            pass
    assert ends[1].version() == "TLSv1.3"

JOBS = {
    "tls_handshake": (handshake, 5, 1e3),
    "python_draw": (random.random, 100_000, 1e9),
    "python_gauss": (random.gauss, 10_000, 1e9),
    "python_urandom": (lambda: os.urandom(16), 2_000, 1e9),
    "numpy_draw": (numpy.random.default_rng().random, 5_000, 1e9),
}
for name in sys.stdin:
    job, count, scale = JOBS[name.strip()]
    print(timeit.timeit(job, number=count) / count * scale, flush=True)
"""
NODE_WORKER = """
const fs = require("fs"), crypto = require("crypto"), request = Buffer.alloc(64);
const jobs = {
  node_draw: [500000, (count) => { let s = 0; while (count--) s += Math.random(); return s; }],
  node_random_bytes: [500, (count) => { while (count--) crypto.randomBytes(16); }],
  node_uuid: [2048, (count) => { while (count--) crypto.randomUUID(); }],
};
for (const [count, job] of Object.values(jobs)) for (let i = 0; i < 4; i++) job(count);
for (let size; (size = fs.readSync(0, request)) > 0; ) {
  const [count, job] = jobs[request.toString("ascii", 0, size - 1)];
  const start = process.hrtime.bigint();
  job(count);
  fs.writeSync(1, `${Number(process.hrtime.bigint() - start) / count}\\n`);
}
"""
BASH_WORKER = """
while read -r; do
  start=${EPOCHREALTIME/.}
  for ((i = 0; i < 1000; i++)); do : $RANDOM; done
  echo $((${EPOCHREALTIME/.} - start))
done
"""
PERL_WORKER = """
use Time::HiRes "time";
$| = 1;
while (<STDIN>) {
  my ($start, $sum) = time;
  $sum += rand for 1 .. 50_000;
  print((time - $start) / 50_000 * 1e9, "\\n");
}
"""
RUBY_WORKER = """
$stdout.sync = true
while gets
  start = Time.now
  50_000.times { rand }
  puts (Time.now - start) / 50_000 * 1e9
end
"""
PHP_WORKER = """
while (fgets(STDIN)) {
  $start = hrtime(true);
  for ($i = 0; $i < 100000; $i++) mt_rand();
  echo (hrtime(true) - $start) / 100000, "\\n";
}
"""
# Each with what the guest must have for it, and its figures.
WORKERS = [
    (
        "python3",
        ["python3", "-c", PYTHON_WORKER],
        ["tls_handshake", "python_draw", "python_gauss", "python_urandom", "numpy_draw"],
    ),
    ("node", ["node", "-e", NODE_WORKER], ["node_draw", "node_random_bytes", "node_uuid"]),
    (
        "/lib64/ld-linux-x86-64.so.2",
        ["/run/libc_costs"],
        ["libc_rand", "libc_drand48", "libc_getrandom", "libc_urandom", "libc_clock"],
    ),
    ("bash", ["bash", "-c", BASH_WORKER], ["bash_draw"]),
    # Debian's smallest Perl has no such clock, and no manual either.
    ("perldoc", ["perl", "-e", PERL_WORKER], ["perl_draw"]),
    ("ruby", ["ruby", "-e", RUBY_WORKER], ["ruby_draw"]),
    ("php", ["php", "-r", PHP_WORKER], ["php_draw"]),
]
# Each is given an empty file. The quick ones start several times for one sample.
START_UPS = {
    "true_start": ("true", 20),
    "bash_start": ("bash", 10),
    "perl_start": ("perl", 10),
    "python_start": ("python3", 1),
    "node_start": ("node", 1),
    "ruby_start": ("ruby", 1),
    "php_start": ("php", 1),
}


@contextlib.contextmanager
def hooks(suffix: str) -> Iterator[None]:
    entries = PRELOAD.read_text()
    PRELOAD.write_text("" if suffix else entries)
    yield
    PRELOAD.write_text(entries)


def in_turns(count: int) -> Iterator[str]:
    """The twins' suffixes. Each goes first half of the time."""
    for number in range(count):
        yield from ("", "_unhooked") if number % 2 else ("_unhooked", "")


def start(program: str) -> None:
    """With less work of its own than subprocess has, which would water the ratio down."""
    if os.waitpid(os.posix_spawn(program, [program, "/run/empty"], os.environ), 0)[1] != 0:
        sys.exit(f"{program} fails on an empty file")


def time_start_ups(rounds: int) -> None:
    Path("/run/empty").touch()
    for figure, (name, count) in START_UPS.items():
        if not (program := shutil.which(name)):
            continue
        start(program)
        for suffix in in_turns(rounds):
            with hooks(suffix):
                began = time.perf_counter()
                for _ in range(count):
                    start(program)
                print(figure + suffix, (time.perf_counter() - began) / count * 1e3, flush=True)


def ask(worker: "subprocess.Popen[str]", figure: str) -> float:
    if not worker.stdin or not worker.stdout:
        raise BrokenPipeError
    print(figure, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def time_workers(command: list[str], figures: list[str], samples: int) -> None:
    with contextlib.ExitStack() as stack:
        twins = {}
        for suffix in in_turns(1):
            with hooks(suffix):
                pipe = subprocess.PIPE
                twins[suffix] = stack.enter_context(
                    subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
                )
                for figure in figures:
                    ask(twins[suffix], figure)
        for figure in figures:
            for suffix in in_turns(samples):
                print(figure + suffix, ask(twins[suffix], figure), flush=True)


def main(rounds: int) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=bench"]
    files = ["-keyout", "/run/tls.pem", "-out", "/run/tls.pem"]
    subprocess.run(["openssl", "req", "-x509", *key, *files], check=True, capture_output=True)
    time_start_ups(rounds)
    # Several pairs of processes, as each has a layout that is a little faster or slower.
    for done in range(0, rounds, SAMPLES_PER_PROCESS):
        for needed, command, figures in WORKERS:
            if shutil.which(needed):
                time_workers(command, figures, min(SAMPLES_PER_PROCESS, rounds - done))


if __name__ == "__main__":
    main(int(sys.argv[1]))
