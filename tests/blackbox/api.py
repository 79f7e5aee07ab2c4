"""A client of the API that checks every answer against the OpenAPI file."""

import base64
import contextlib
import functools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import jsonschema
from back_end import SLOWNESS

SPEC = json.loads((Path(__file__).resolve().parents[2] / "docs" / "openapi.json").read_text())


@functools.cache
def validator(template, method, status, media_type):
    responses = SPEC["paths"][template][method]["responses"]
    response = responses[str(status)] if status < 400 else SPEC["components"]["responses"]["Error"]
    schema = response["content"][media_type]["schema"]
    return jsonschema.Draft202012Validator(schema | {"components": SPEC["components"]})


def checked(response, value):
    method = response.request.method.lower()
    for template, methods in SPEC["paths"].items():
        if method in methods and re.fullmatch(
            re.sub(r"{\w+}", "[^/]+", template), response.url.path
        ):
            media_type = response.headers["content-type"]
            validator(template, method, response.status_code, media_type).validate(value)
    return value


def race(count, job):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: job(), range(count)))


class Refusal(AssertionError):  # noqa: N818
    """An error from the API, where a success was required."""

    def __init__(self, answer):
        super().__init__(answer)
        named = re.search(r'"code": ?"(\w+)"', answer)
        self.code = named and named[1]


def require_success(response):
    if not response.is_success:
        raise Refusal(response.read().decode(errors="replace"))


class Api:
    def __init__(self, home=None, url="http://unclone", key=None, **options):
        if home:
            options["transport"] = httpx.HTTPTransport(uds=str(home / "unclone.sock"))
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(
            base_url=f"{url}/v1",
            headers=headers,
            timeout=180 * SLOWNESS,
            trust_env=False,
            **options,
        )

    def attempt(self, method, path, body=None, **options):
        response = self.http.request(method, path, json=body, **options)
        if response.headers.get("content-type") == "application/json":
            checked(response, response.json())
        return response

    def __call__(self, method, path, body=None, **options):
        response = self.attempt(method, path, body, **options)
        require_success(response)
        is_json = response.headers.get("content-type") == "application/json"
        return response.json() if is_json else response.content

    def refused(self, expected, method, path, body=None, **options):
        """Requires an error such as "404 not_found", and returns its message."""
        response = self.attempt(method, path, body, **options)
        assert response.is_error, response.text
        error = response.json()["error"]
        assert f"{response.status_code} {error['code']}" == expected, error
        return error["message"]

    @contextlib.contextmanager
    def lines(self, method, path, body=None, **options):
        with self.http.stream(method, path, json=body, **options) as response:
            require_success(response)
            yield (checked(response, json.loads(line)) for line in response.iter_lines())

    def create(self, **body):
        origin = {} if "snapshot" in body else {"template": "base"}
        return Sandbox(self, self("POST", "/sandboxes", origin | body))

    def ids(self, **params):
        return [item["id"] for item in self("GET", "/sandboxes", params=params)["items"]]

    def events(self, **wanted):
        with self.lines("GET", "/events", params={"follow": False}) as events:
            return [event for event in events if wanted.items() <= event.items()]

    def metric(self, name):
        for line in self("GET", "/metrics").decode().splitlines():
            if line.startswith(name + " "):
                return float(line.split()[-1])
        return 0

    def remove_all(self, but=None):
        for sandbox in set(self.ids(limit=1000)) - {but and but.id}:
            self.attempt("DELETE", f"/sandboxes/{sandbox}")


def output_of(lines):
    """Standard output, and the last line of the stream."""
    lines = list(lines)
    data = (base64.b64decode(line["data"]) for line in lines if line["type"] == "stdout")
    return b"".join(data), lines[-1]


class Sandbox:
    def __init__(self, api, record):
        self.api = api
        self.id = record["id"]
        self.record = record
        self.path = f"/sandboxes/{self.id}"

    def inspect(self):
        return self.api("GET", self.path)

    def do(self, action, **body):
        return self.api("POST", f"{self.path}/{action}", body)

    def refuses(self, expected, action, **body):
        return self.api.refused(expected, "POST", f"{self.path}/{action}", body)

    def remove(self):
        self.api("DELETE", self.path)

    def fork(self, count=1, **body):
        return [Sandbox(self.api, child) for child in self.do("fork", count=count, **body)["items"]]

    def checkpoint(self, **policy):
        return self.do("checkpoint", **policy)["id"]

    def stream(self, command, **body):
        return self.api.lines("POST", f"{self.path}/exec", {"command": command} | body)

    def attach(self, process, **params):
        return self.api.lines("GET", f"{self.path}/processes/{process}/output", params=params)

    def sh(self, script, **body):
        """Requires success, and returns the output."""
        with self.stream(["bash", "-c", f"exec 2>&1; set -e; {script}"], **body) as lines:
            output, last = output_of(lines)
        if last["type"] == "error":
            raise Refusal(json.dumps(last))
        assert last.get("exit", {}).get("status") == 0, (output, last)
        return output.decode().strip()

    def start(self, command, **body):
        return self.do("processes", command=command, **body)["id"]

    def send(self, process, data, **params):
        self.api("POST", f"{self.path}/processes/{process}/stdin", content=data, params=params)

    def files(self, method, action="", content=None, **params):
        return self.api(method, f"{self.path}/files{action}", content=content, params=params)

    def read(self, path):
        return self.files("GET", path=path)

    def write(self, path, content, **params):
        self.files("PUT", content=content, path=path, **params)

    def read_from_disk(self, path):
        """Past the guest's page cache."""
        self.sh(f"dd if={path} of=/dev/shm/read iflag=direct bs=1M status=none")
        return self.read("/dev/shm/read")

    def make_unfreezable(self):
        """A write to a frozen file system waits in the kernel, where the freezer cannot reach."""
        self.sh("mount /dev/vda /mnt; fsfreeze -f /mnt")
        self.start("touch /mnt/x")
        self.sh("until grep -q '^State:.D' /proc/$(pgrep -x touch)/status; do sleep 0.1; done")
