"""Helm, and a real Kubernetes API server with its etcd on loopback. No pod runs: it has no node."""

import contextlib
import json
import secrets
import shutil
import ssl
import subprocess

import httpx
import pytest
from harness import ROOT, eventually
from s3 import free_ports


def program(name):
    found = shutil.which(ROOT / "build/tools/kubernetes/bin" / name) or shutil.which(name)
    if not found:
        pytest.skip(f"{name} is not installed, and there is no micromamba to get it with")
    return found


def helm(home, *arguments, values=None):
    """Knows no cluster but the one that `api_server` put in `home`, whatever the user's is."""
    return subprocess.run(
        [program("helm"), *arguments, "--values=-"],
        input=json.dumps(values or {}),
        env={"HOME": str(home), "KUBECONFIG": str(home / "kubeconfig")},
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


@contextlib.contextmanager
def running(folder, name, options):
    """Yields a function that fails, with the log, if the server has ended."""
    command = [program(name), *options.split()]
    path = folder / f"{name}.log"
    with (
        path.open("wb") as log,
        subprocess.Popen(command, cwd=folder, env={}, stdout=log, stderr=log) as server,
    ):

        def check():
            assert server.poll() is None, path.read_text()[-2000:]

        try:
            yield check
        finally:
            server.kill()


def write_credentials(folder, url, token):
    """One key serves TLS and signs service accounts' tokens."""
    command = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"""
    subprocess.run(command.split(), cwd=folder, capture_output=True, check=True)
    (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    cluster = {"server": url, "certificate-authority": "cert.pem"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))


@contextlib.contextmanager
def api_server(folder):
    """Yields an administrator's client."""
    program("kube-apiserver")
    port, client_port, peer_port = free_ports(3)
    url, token = f"https://127.0.0.1:{port}", secrets.token_hex()
    etcd, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    write_credentials(folder, url, token)
    etcd_options = f"""--data-dir=etcd --listen-client-urls={etcd} --advertise-client-urls={etcd}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
        --initial-cluster=default={peer}"""
    # The reconciler of endpoints would refuse to advertise loopback.
    options = f"""--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --etcd-servers={etcd} --allow-privileged=true
        --tls-cert-file=cert.pem --tls-private-key-file=key.pem --token-auth-file=tokens.csv
        --anonymous-auth=false --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/24
        --service-account-issuer={url} --service-account-key-file=cert.pem
        --service-account-signing-key-file=key.pem"""
    with (
        running(folder, "etcd", etcd_options) as check_etcd,
        running(folder, "kube-apiserver", options) as check_server,
        httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=folder / "cert.pem"),
            trust_env=False,
            timeout=30,
        ) as client,
    ):

        def is_ready():
            check_etcd()
            check_server()
            with contextlib.suppress(httpx.TransportError):
                return client.get("/readyz").is_success

        eventually(is_ready, "the API server is ready", 120)
        yield client


def collection(version, kind, namespace=None):
    group = "/apis" if "/" in version else "/api"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{group}/{version}{scope}/{kind.lower()}s"


def create(client, manifest):
    """An unknown or repeated field is an error."""
    namespace = manifest["metadata"].get("namespace")
    path = collection(manifest["apiVersion"], manifest["kind"], namespace)
    return client.post(path, params={"fieldValidation": "Strict"}, json=manifest)


def make_namespace(client, level):
    """One that enforces this level of the Pod Security Standards. Returns its name."""
    name = f"test-{secrets.token_hex(4)}"
    metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": level}}
    # Pods need this account, which a controller would make.
    account = {"name": "default", "namespace": name}
    for kind, about in (("Namespace", metadata), ("ServiceAccount", account)):
        create(client, {"apiVersion": "v1", "kind": kind, "metadata": about}).raise_for_status()
    return name
