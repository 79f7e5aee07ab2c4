"""The URLs of a sandbox's ports, and who may use them."""

from unclone._async.connection import AsyncConnection
from unclone._async.tunnel import AsyncTunnel
from unclone._call import Call, route
from unclone.errors import ConflictError
from unclone.records import LoginLink, Port, decode


class AsyncPorts:
    def __init__(self, connection: AsyncConnection, sandbox: str) -> None:
        self._connection = connection
        self._path = f"{sandbox}/ports"

    async def get(self, port: int) -> Port:
        return decode(Port, await self._connection.json(Call("GET", self._path + route(port))))

    async def set(self, port: int, *, public: bool = False, wake: bool = False) -> Port:
        """Replaces the port's rule. With `wake`, a request resumes the sandbox if it is parked."""
        rule = {"public": public, "wake": wake}
        call = Call("PUT", self._path + route(port), rule, repeatable=True)
        return decode(Port, await self._connection.json(call))

    async def reset(self, port: int) -> None:
        """Removes the port's rule, so that it is private and wakes nothing."""
        await self._connection.read(Call("DELETE", self._path + route(port), repeatable=True))

    async def connect(self, port: int) -> AsyncTunnel:
        """Returns once the server in the sandbox has accepted. It needs no TCP listener."""
        headers = {"Connection": "Upgrade", "Upgrade": "tcp"}
        call = Call("GET", self._path + route(port, "tunnel"), headers=headers)
        return AsyncTunnel(await self._connection.upgrade(call))

    async def url(self, port: int) -> str:
        """While the port is private, a request needs the access token in `Unclone-Token`."""
        if url := (await self.get(port)).url:
            return url
        raise ConflictError("the daemon has no TCP listener; run 'unclone serve --listen PORT'")

    async def expose(self, port: int, *, wake: bool = False) -> str:
        """Lets anyone in, and returns the URL."""
        url = await self.url(port)
        await self.set(port, public=True, wake=wake)
        return url

    async def login(self, port: int) -> LoginLink:
        """A link that lets one browser into a private port."""
        call = Call("POST", self._path + route(port, "login"), repeatable=True)
        return decode(LoginLink, await self._connection.json(call))

    async def logout(self, port: int) -> None:
        """Revokes the port's login links, and the cookies that they have set."""
        call = Call("DELETE", self._path + route(port, "login"), repeatable=True)
        await self._connection.read(call)

    async def list(self) -> list[Port]:
        """The ports that have a rule."""
        return decode(list[Port], await self._connection.items(Call("GET", self._path)))
