# Made by clients/generate.py from _async/ports.py. Do not edit.
"""The URLs of a sandbox's ports, and who may use them."""

from unclone._call import Call, route
from unclone._sync.connection import Connection
from unclone._sync.tunnel import Tunnel
from unclone.errors import ConflictError
from unclone.records import LoginLink, Port, decode


class Ports:
    def __init__(self, connection: Connection, sandbox: str) -> None:
        self._connection = connection
        self._path = f"{sandbox}/ports"

    def get(self, port: int) -> Port:
        return decode(Port, self._connection.json(Call("GET", self._path + route(port))))

    def set(self, port: int, *, public: bool = False, wake: bool = False) -> Port:
        """Replaces the port's rule. With `wake`, a request resumes the sandbox if it is parked."""
        rule = {"public": public, "wake": wake}
        call = Call("PUT", self._path + route(port), rule, repeatable=True)
        return decode(Port, self._connection.json(call))

    def reset(self, port: int) -> None:
        """Removes the port's rule, so that it is private and wakes nothing."""
        self._connection.read(Call("DELETE", self._path + route(port), repeatable=True))

    def connect(self, port: int) -> Tunnel:
        """Returns once the server in the sandbox has accepted. It needs no TCP listener."""
        headers = {"Connection": "Upgrade", "Upgrade": "tcp"}
        call = Call("GET", self._path + route(port, "tunnel"), headers=headers)
        return Tunnel(self._connection.upgrade(call))

    def url(self, port: int) -> str:
        """While the port is private, a request needs the access token in `Unclone-Token`."""
        if url := (self.get(port)).url:
            return url
        raise ConflictError("the daemon has no TCP listener; run 'unclone serve --listen PORT'")

    def expose(self, port: int, *, wake: bool = False) -> str:
        """Lets anyone in, and returns the URL."""
        url = self.url(port)
        self.set(port, public=True, wake=wake)
        return url

    def login(self, port: int) -> LoginLink:
        """A link that lets one browser into a private port."""
        call = Call("POST", self._path + route(port, "login"), repeatable=True)
        return decode(LoginLink, self._connection.json(call))

    def logout(self, port: int) -> None:
        """Revokes the port's login links, and the cookies that they have set."""
        call = Call("DELETE", self._path + route(port, "login"), repeatable=True)
        self._connection.read(call)

    def list(self) -> list[Port]:
        """The ports that have a rule."""
        return decode(list[Port], self._connection.items(Call("GET", self._path)))
