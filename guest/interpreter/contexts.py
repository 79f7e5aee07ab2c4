"""Contexts: each is a kernel, which is started again when it is needed, and a queue of cells."""

import asyncio
import os
import uuid
from http import HTTPStatus

from .cell import Cell
from .kernel import FolderError, Kernel, KernelError, Launcher

# A name, as any ID that was drawn in the bake would be the same in all sandboxes.
DEFAULT = "default"
MOST_CONTEXTS = 32
MOST_CELLS = 64

# What these load is then in the memory that all clones share.
WARM_UP = f"__import__('{__package__}.extension').extension.draw_something()"
WARM_UP_TRACEBACKS = "__import__('json').loads('')"


class RefusalError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Context:
    def __init__(self, launcher: Launcher, name: str, cwd: str) -> None:
        self.id = name
        self.cwd = cwd
        self._launcher = launcher
        self._kernel: Kernel | None = None
        self._turn = asyncio.Lock()
        self._runs: set[asyncio.Task[None]] = set()
        self._is_removed = False

    def submit(self, cell: Cell) -> None:
        if len(self._runs) >= MOST_CELLS:
            message = f"{MOST_CELLS} cells wait for this context, which is the limit"
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, message)
        run = asyncio.create_task(self._run(cell))
        self._runs.add(run)
        run.add_done_callback(self._runs.discard)

    async def start(self) -> None:
        try:
            async with self._turn:
                await self._living_kernel()
        except FolderError as error:
            raise RefusalError(HTTPStatus.BAD_REQUEST, str(error)) from error
        except KernelError as error:
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from error

    async def warm_up(self) -> None:
        cell = Cell(WARM_UP, {}, silent=True)
        await self._run(cell)
        if cell.failed:
            raise KernelError(b"".join([line async for line in cell.lines()]).decode())
        await self._run(Cell(WARM_UP_TRACEBACKS, {}, silent=True))

    async def restart(self) -> None:
        if self._kernel:
            await self._kernel.stop("the context was restarted")
        await self.start()

    async def remove(self) -> None:
        self._is_removed = True
        if self._kernel:
            await self._kernel.stop("the context was removed")

    async def _run(self, cell: Cell) -> None:
        try:
            async with self._turn:
                kernel = await self._living_kernel()
                if not cell.abandoned.is_set():
                    await kernel.run(cell)
        except KernelError as error:
            cell.fail("KernelDied", str(error))
        finally:
            cell.end()

    async def _living_kernel(self) -> Kernel:
        if self._kernel and self._kernel.is_alive:
            return self._kernel
        if self._is_removed:
            raise KernelError("the context was removed")
        cwd = os.path.join(self._launcher.account.pw_dir, self.cwd)
        self._kernel = kernel = await Kernel.spawn(self._launcher, cwd)
        if self._is_removed:
            await self.remove()
        await kernel.wait_until_ready()
        return kernel


class Contexts:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._by_id: dict[str, Context] = {}

    def all(self) -> list[Context]:
        return list(self._by_id.values())

    def default(self) -> Context:
        """If it was removed, there is a new one."""
        return self._by_id.get(DEFAULT) or self._add(DEFAULT, None)

    def find(self, name: str) -> Context:
        if name not in self._by_id:
            raise RefusalError(HTTPStatus.NOT_FOUND, f"there is no context {name[:80]!r}")
        return self._by_id[name]

    async def create(self, cwd: str | None) -> Context:
        context = self._add(str(uuid.uuid4()), cwd)
        try:
            await context.start()
        except RefusalError:
            self._by_id.pop(context.id, None)
            raise
        return context

    async def remove(self, name: str) -> None:
        await self._by_id.pop(self.find(name).id).remove()

    def _add(self, name: str, cwd: str | None) -> Context:
        if len(self._by_id) >= MOST_CONTEXTS:
            message = f"there are {MOST_CONTEXTS} contexts, which is the limit"
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, message)
        self._by_id[name] = Context(self._launcher, name, cwd or self._launcher.account.pw_dir)
        return self._by_id[name]
