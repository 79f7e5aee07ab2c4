"""The audit's probes for generators inside Python, and for TLS. See main.cpp for the protocol.

The argument is the port of an `openssl s_server`.
"""

import contextlib
import importlib
import importlib.util
import os
import random
import socket
import ssl
import sys
import time
from collections.abc import Callable

Readings = dict[str, str]
Probe = Callable[[], Readings]

CERTIFICATE = os.path.join(os.path.dirname(__file__), "tls.pem")
HANDSHAKE_RECORD = 22
SERVER_HELLO, NEW_SESSION_TICKET, SERVER_KEY_EXCHANGE = 2, 4, 12


def python_probe() -> Probe:
    own, paired = random.Random(), random.Random()

    def draw() -> Readings:
        # One value each time, so the first after the capture is the second of a pair.
        return {
            "python_random": random.randbytes(16).hex(),
            "python_random_object": own.randbytes(16).hex(),
            "python_gauss": str(paired.gauss(0, 1)),
            "openssl_rand": ssl.RAND_bytes(16).hex(),
        }

    return draw


def numpy_probe() -> Probe:
    numpy_random = importlib.import_module("numpy.random")
    generator = numpy_random.default_rng()
    return lambda: {
        "numpy_random": numpy_random.bytes(16).hex(),
        "numpy_generator": generator.bytes(16).hex(),
    }


def cryptography_probe() -> Probe:
    if not importlib.util.find_spec("cryptography"):
        return dict
    x25519 = importlib.import_module("cryptography.hazmat.primitives.asymmetric.x25519")
    encodings = importlib.import_module("cryptography.hazmat.primitives.serialization")
    raw = (encodings.Encoding.Raw, encodings.PublicFormat.Raw)
    generate = x25519.X25519PrivateKey.generate
    return lambda: {"cryptography_key": generate().public_key().public_bytes(*raw).hex()}


class Client:
    """Speaks TLS 1.2, in which all that the probes read is sent in the clear."""

    def __init__(self) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.check_hostname = False
        self.context.verify_mode = ssl.CERT_NONE
        self.context.maximum_version = ssl.TLSVersion.TLSv1_2

    def shake_hands(self, exchange: Callable[[bytes], bytes]) -> dict[int, bytes]:
        """Returns the server's messages, by their type."""
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        connection = self.context.wrap_bio(incoming, outgoing)
        heard = b""
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                connection.do_handshake()
                break
            if not (reply := exchange(outgoing.read())):
                raise ConnectionError("the server hung up")
            heard += reply
            incoming.write(reply)
        messages = {}
        while heard[0] == HANDSHAKE_RECORD:
            messages[heard[5]] = heard[9 : 5 + int.from_bytes(heard[3:5], "big")]
            heard = heard[5 + int.from_bytes(heard[3:5], "big") :]
        return messages


def ticket_key_name(messages: dict[int, bytes]) -> str:
    return messages[NEW_SESSION_TICKET][6:22].hex()


def require_certificate() -> None:
    if not os.path.exists(CERTIFICATE):
        raise FileNotFoundError("the program openssl made no certificate")


def python_server_probe() -> Probe:
    require_certificate()
    client = Client()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CERTIFICATE)

    def draw() -> Readings:
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        server = context.wrap_bio(incoming, outgoing, server_side=True)

        def exchange(request: bytes) -> bytes:
            incoming.write(request)
            with contextlib.suppress(ssl.SSLWantReadError):
                server.do_handshake()
            return outgoing.read()

        messages = client.shake_hands(exchange)
        return {
            "tls_server_random": messages[SERVER_HELLO][2:34].hex(),
            "tls_ephemeral_key": messages[SERVER_KEY_EXCHANGE][4:36].hex(),
            "tls_ticket_python": ticket_key_name(messages),
        }

    return draw


def libssl_server_probe() -> Probe:
    require_certificate()
    client = Client()

    def connect() -> socket.socket:
        deadline = time.monotonic() + 30
        while True:
            try:
                return socket.create_connection(("127.0.0.1", int(sys.argv[1])))
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def draw() -> Readings:
        with connect() as server:

            def exchange(request: bytes) -> bytes:
                server.sendall(request)
                return server.recv(1 << 16)

            return {"tls_ticket_libssl": ticket_key_name(client.shake_hands(exchange))}

    return draw


class Guarded:
    """A probe whose failure is its own answer, from then on, and stops no other."""

    def __init__(self, make: Callable[[], Probe], *names: str) -> None:
        self.names = names
        self.make = make
        self.probe: Probe | None = None

    def __call__(self) -> Readings:
        try:
            self.probe = self.probe or self.make()
            return self.probe()
        except Exception as error:
            failure = dict.fromkeys(self.names, f"!{error!r}")
            self.probe = lambda: failure
            return failure


PROBES: list[Probe] = [
    python_probe(),
    Guarded(numpy_probe, "numpy_random", "numpy_generator"),
    Guarded(cryptography_probe, "cryptography_key"),
    Guarded(python_server_probe, "tls_server_random", "tls_ephemeral_key", "tls_ticket_python"),
    Guarded(libssl_server_probe, "tls_ticket_libssl"),
]


def report() -> None:
    fields = (f"{name}={value}" for probe in PROBES for name, value in probe().items())
    print("\t".join(fields), flush=True)


report()
for _request in sys.stdin:
    report()
