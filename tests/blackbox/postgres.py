"""A real PostgreSQL server. As a program: runs a command with its URL in UNCLONE_TEST_POSTGRES."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def programs():
    """Their folder, or None."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(initdb).resolve().parent for initdb in found if initdb), None)


class Postgres:
    """It listens on a socket in its folder, and with a password on `address`."""

    PASSWORD = "not-to-be-shown-either"

    def __init__(self, address="", prefix=(), standby_of=None):
        self.folder = Path(tempfile.mkdtemp(prefix="unclone-postgres-"))
        self.address, self.server = address, None
        # It refuses to run as root.
        ordinary = ["--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (os.geteuid() == 0)
        self.prefix = [*prefix, "setpriv", *ordinary, "--pdeathsig=QUIT"]
        if ordinary:
            shutil.chown(self.folder, "nobody")
        if standby_of:
            source = ["-h", standby_of.folder, "-U", "unclone"]
            self.call("pg_basebackup", *source, "-D", "data", "-R", "-N", "--checkpoint=fast")
            self.start()
            return
        options = ["--username=unclone", "--auth=trust", "--encoding=UTF8", "--no-locale", "-N"]
        self.call("initdb", *options, "data")
        rules = "local all,replication all trust\nhost all all all scram-sha-256\n"
        (self.folder / "data" / "pg_hba.conf").write_text(rules)
        self.start()
        self.sql(f"ALTER USER unclone PASSWORD '{self.PASSWORD}'")

    def call(self, program, *arguments, check=True):
        command = [*self.prefix, programs() / program, *arguments]
        return subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE, check=check)

    def sql(self, statement, database="postgres"):
        options = ["-XAtq", "-h", self.folder, "-U", "unclone", "-d", database]
        return self.call("psql", *options, "-c", statement).stdout.decode().strip()

    def url(self, database="postgres"):
        if self.address:
            return f"postgresql://unclone@{self.address}/{database}"
        return f"postgresql://unclone@/{database}?host={self.folder}"

    def start(self):
        command = [programs() / "postgres", "-D", "data", "-k", self.folder, "-h", self.address]
        with (self.folder / "log").open("ab") as log:
            self.server = subprocess.Popen([*self.prefix, *command], cwd=self.folder, stderr=log)
        deadline = time.monotonic() + 120
        while self.call("pg_isready", "-h", self.folder, check=False).returncode != 0:
            assert self.server.poll() is None, (self.folder / "log").read_text()
            assert time.monotonic() < deadline, "PostgreSQL does not start"
            time.sleep(0.05)

    def crash(self):
        self.server.send_signal(signal.SIGQUIT)
        self.server.wait()

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)


if __name__ == "__main__":
    postgres = Postgres() if programs() else None
    try:
        given = {"UNCLONE_TEST_POSTGRES": postgres.url()} if postgres else {}
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | given))
    finally:
        if postgres:
            postgres.close()
