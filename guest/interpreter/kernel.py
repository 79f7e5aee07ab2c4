"""A Jupyter kernel's process, and the conversation with it.

It goes over Unix sockets in a private folder, which a restore leaves connected. Messages are not
signed, so there is no key for clones to share.
"""

import asyncio
import contextlib
import json
import logging
import os
import pwd
import shutil
import signal
import sys
import tempfile
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import zmq
import zmq.asyncio

from .cell import Cell, Json

DELIMITER = b"<IDS|MSG>"
PORTS = {"shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4, "hb_port": 5}
OPTIONS = [
    f"--ext={__package__}.extension",
    f"--ext={__package__}.output",
    f"--IPKernelApp.outstream_class={__package__}.output.open_stream",
    "--HistoryManager.enabled=False",
    "--InteractiveShell.colors=NoColor",
    "--PlainTextFormatter.max_seq_length=0",
]
# What `env` exits with if it cannot enter the folder.
CANNOT_ENTER = 125
LONGEST_START = 240
BETWEEN_INTERRUPTS = 5


class KernelError(Exception):
    """It did not start."""


class FolderError(KernelError):
    """It cannot work in the folder that was asked for."""


@dataclass
class Launcher:
    account: pwd.struct_passwd
    state: Path
    environment_file: Path

    def sandbox_variables(self) -> dict[str, str]:
        """Those that the sandbox has been given since this server started."""
        try:
            text = os.fsdecode(self.environment_file.read_bytes())
        except FileNotFoundError:
            return {}
        pairs = (entry.split("=", 1) for entry in text.split("\0") if "=" in entry)
        return {name: value for name, value in pairs if os.environ.get(name) != value}

    def make_folder(self) -> Path:
        """For one kernel's sockets."""
        self.state.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="kernel-", dir=self.state))
        connection = {"transport": "ipc", "ip": str(folder / "socket"), "key": ""} | PORTS
        (folder / "connection.json").write_text(json.dumps(connection))
        for path in (folder / "connection.json", folder):
            os.chown(path, self.account.pw_uid, self.account.pw_gid)
        return folder

    def remove_old_folders(self) -> None:
        for folder in self.state.glob("kernel-*"):
            shutil.rmtree(folder, ignore_errors=True)

    async def spawn(self, folder: Path, cwd: str) -> asyncio.subprocess.Process:
        name, group = self.account.pw_name, self.account.pw_gid
        login = {"HOME": self.account.pw_dir, "USER": name, "LOGNAME": name}
        # `env` enters the folder as the user, where Python would enter it as root.
        return await asyncio.create_subprocess_exec(
            *("/usr/bin/env", "--chdir", cwd),
            # No later server could reach it.
            *("/usr/bin/setpriv", "--pdeathsig", "KILL"),
            *(sys.executable, "-P", "-m", "ipykernel_launcher"),
            *("-f", str(folder / "connection.json"), *OPTIONS),
            env=os.environ | login | self.sandbox_variables(),
            user=self.account.pw_uid,
            group=group,
            extra_groups=os.getgrouplist(name, group),
            start_new_session=True,
            # It would repeat there what its cells print.
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
        )


@dataclass
class Request:
    cell: Cell | None = None
    # Never a counter, which clones would share.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    begun: asyncio.Event = field(default_factory=asyncio.Event)
    idle: asyncio.Event = field(default_factory=asyncio.Event)
    reply: asyncio.Future[Json] = field(default_factory=asyncio.Future)


class Kernel:
    """It has one request at a time."""

    def __init__(
        self, launcher: Launcher, folder: Path, process: asyncio.subprocess.Process
    ) -> None:
        self._launcher = launcher
        self._folder = folder
        self._process = process
        self._request = Request()
        self._why_stopped = ""
        self._shell = self._connect(zmq.DEALER, "shell_port")
        self._iopub = self._connect(zmq.SUB, "iopub_port")
        self._iopub.subscribe(b"")
        self._life = asyncio.create_task(self._live())

    @classmethod
    async def spawn(cls, launcher: Launcher, cwd: str) -> "Kernel":
        folder = launcher.make_folder()
        try:
            return cls(launcher, folder, await launcher.spawn(folder, cwd))
        except OSError as error:
            shutil.rmtree(folder)
            raise KernelError(f"the kernel cannot be started: {error}") from error

    @property
    def is_alive(self) -> bool:
        return not self._life.done() and not self._why_stopped

    async def wait_until_ready(self) -> None:
        greeting = asyncio.create_task(self._greet())
        either = [greeting, self._life]
        await asyncio.wait(either, timeout=LONGEST_START, return_when=asyncio.FIRST_COMPLETED)
        if not greeting.cancel():
            return greeting.result()
        await self.stop(f"the kernel did not answer in {LONGEST_START} s")
        if self._process.returncode == CANNOT_ENTER:
            raise FolderError(f"cwd is no folder that {self._launcher.account.pw_name} can enter")
        raise KernelError(self._why_ended())

    async def run(self, cell: Cell) -> None:
        """Returns when the kernel is free again, or dead."""
        request = Request(cell)
        execution = asyncio.create_task(self._execute(request, cell))
        watch = asyncio.create_task(self._interrupt_when_abandoned(request, cell))
        await asyncio.wait([execution, self._life], return_when=asyncio.FIRST_COMPLETED)
        watch.cancel()
        if execution.cancel() or execution.cancelled():
            cell.fail("KernelDied", f"{self._why_ended()}; its variables are lost")

    async def stop(self, why: str) -> None:
        if self.is_alive:
            self._why_stopped = why
            self._signal(signal.SIGKILL)
        await asyncio.wait([self._life])

    def _why_ended(self) -> str:
        status = self._process.returncode or 0
        if self._why_stopped:
            return self._why_stopped
        if status == -signal.SIGKILL:
            return "the kernel was killed, perhaps for lack of memory"
        return f"the kernel ended with {'signal' if status < 0 else 'status'} {abs(status)}"

    def _connect(self, kind: int, port: str) -> zmq.asyncio.Socket:
        socket = zmq.asyncio.Context.instance().socket(kind)
        socket.linger = 0
        socket.connect(f"ipc://{self._folder}/socket-{PORTS[port]}")
        return socket

    def _signal(self, number: signal.Signals) -> None:
        """To the commands that its cells have started, too."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    async def _live(self) -> None:
        # Between cells too: a kernel drops messages once too many are unread.
        readers = [asyncio.create_task(self._read(socket)) for socket in (self._shell, self._iopub)]
        await self._process.wait()
        self._signal(signal.SIGKILL)
        for reader in readers:
            reader.cancel()
        self._shell.close()
        self._iopub.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    async def _read(self, socket: zmq.asyncio.Socket) -> None:
        while True:
            frames = await socket.recv_multipart()
            try:
                start = frames.index(DELIMITER) + 2
                # A name that is not UTF-8 comes as its bytes, also within an error.
                texts = [frame.decode(errors="replace") for frame in frames[start : start + 4]]
                header, parent, _, content = map(json.loads, texts)
                if parent.get("msg_id") == self._request.id:
                    self._take(header["msg_type"], content)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                # A cell can make its kernel send anything.
                logging.warning("dropped a kernel's message: %s", type(error).__name__)
            # A message that is already there is received without a turn for the other tasks.
            await asyncio.sleep(0)

    def _take(self, kind: str, content: Json) -> None:
        request = self._request
        if kind.endswith("_reply"):
            if not request.reply.done():
                request.reply.set_result(content)
        elif kind == "status":
            if content["execution_state"] == "idle":
                request.idle.set()
        elif request.cell:
            request.begun.set()
            request.cell.add(kind, content)

    async def _send(self, request: Request, kind: str, metadata: Json, content: Json) -> None:
        self._request = request
        header = {"msg_id": request.id, "msg_type": kind, "session": "", "version": "5.3"}
        parts = [json.dumps(part).encode() for part in (header, {}, metadata, content)]
        await self._shell.send_multipart([DELIMITER, b"", *parts])

    async def _greet(self) -> None:
        """Until the answer comes on both sockets: what is published before that is lost."""
        request = Request()
        while not request.idle.is_set():
            request = Request()
            await self._send(request, "kernel_info_request", {}, {})
            await request.reply
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(request.idle.wait(), 1)

    async def _execute(self, request: Request, cell: Cell) -> None:
        variables = {"sandbox": self._launcher.sandbox_variables(), "cell": cell.variables}
        content = {
            "code": cell.code,
            "silent": cell.silent,
            "allow_stdin": False,
            "stop_on_error": False,
        }
        await self._send(request, "execute_request", {"variables": variables}, content)
        await request.idle.wait()
        # Only the reply tells of a misused magic. There is none if an interrupt hit the kernel's
        # own code.
        with contextlib.suppress(TimeoutError):
            cell.add("execute_reply", await asyncio.wait_for(request.reply, 2))

    async def _interrupt_when_abandoned(self, request: Request, cell: Cell) -> None:
        await cell.abandoned.wait()
        await request.begun.wait()  # Until then the kernel ignores the signal.
        while True:
            self._signal(signal.SIGINT)
            await asyncio.sleep(BETWEEN_INTERRUPTS)
