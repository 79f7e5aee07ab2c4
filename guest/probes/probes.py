"""The audit's probes for generators inside Python. See main.cpp for the protocol."""

import random
import ssl
import sys
from collections.abc import Callable

Probe = Callable[[], str]


def numpy_probe() -> Probe:
    try:
        import numpy as np  # noqa: PLC0415 - a template may lack it, which fails this probe alone
    except ImportError as error:
        cause = f"!{error}"
        return lambda: cause
    return lambda: np.random.bytes(16).hex()  # noqa: NPY002 - the global generator is the subject


PROBES: dict[str, Probe] = {
    "python_random": lambda: random.randbytes(16).hex(),
    "numpy_random": numpy_probe(),
    "openssl_rand": lambda: ssl.RAND_bytes(16).hex(),
}


def report() -> None:
    print("\t".join(f"{name}={probe()}" for name, probe in PROBES.items()), flush=True)


report()
for _request in sys.stdin:
    report()
