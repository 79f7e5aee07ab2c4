"""Times requests on open connections, and transfers, to two servers in turns.

Its arguments are the servers as HOST:PORT, a token, and the number of rounds. Each line of its
output has a figure's name, a server's number and a sample.
"""

import http.client
import ssl
import sys
import time

MIB = 1 << 20
MEBIBYTES = 32
REQUESTS_A_ROUND = 100


def ask(server: http.client.HTTPSConnection, token: str, down: int = 0, up: bytes = b"") -> float:
    start = time.perf_counter()
    server.request("PUT", f"/{down}", up, {"Authorization": f"Bearer {token}"})
    answer = server.getresponse()
    size = sum(map(len, iter(lambda: answer.read(MIB), b"")))
    if (answer.status, size) != (http.HTTPStatus.OK, down):
        sys.exit(f"status {answer.status}, and {size} bytes of {down}")
    return time.perf_counter() - start


def main() -> None:
    *places, token, rounds = sys.argv[1:]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE  # No handshake is timed.
    servers = [http.client.HTTPSConnection(place, context=context) for place in places]
    upload = bytes(MEBIBYTES * MIB)
    for server in servers * REQUESTS_A_ROUND:
        ask(server, token)
    for _ in range(int(rounds)):
        for number, server in [*enumerate(servers)] * REQUESTS_A_ROUND:
            print("request", number, 1000 * ask(server, token))
        for number, server in enumerate(servers):
            print("download", number, MEBIBYTES / ask(server, token, down=len(upload)))
            print("upload", number, MEBIBYTES / ask(server, token, up=upload))


main()
