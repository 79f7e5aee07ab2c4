"""The audit's probes for PyTorch's default generator."""

import importlib
import sys

torch = importlib.import_module("torch")
loader = torch.utils.data.DataLoader(range(24), batch_size=24, shuffle=True)


def report() -> None:
    readings = {
        # One value each time, so the first after the capture is the second of a pair.
        "torch_gauss": torch.randn(1, dtype=torch.float64),
        "torch_rand": torch.rand(1, dtype=torch.float64),
        "torch_dropout": torch.nn.functional.dropout(torch.ones(64)).bool().int(),
        "torch_shuffle": next(iter(loader)),
    }
    fields = (f"{name}={','.join(map(str, got.tolist()))}" for name, got in readings.items())
    print("\t".join(fields), flush=True)


report()
for _request in sys.stdin:
    report()
