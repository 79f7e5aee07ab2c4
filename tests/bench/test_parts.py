"""The slower parts of `unclone bench`, for one round each."""

import pytest


def test_the_hooks_are_measured_against_the_same_programs_without_them(unclone):
    report = unclone.json("bench", "--rounds", 1, "--only", "hooks")
    median = {name: figure["p50"] for name, figure in report["figures"].items()}
    for figure in ("python_start", "node_start", "tls_handshake", "python_draw", "node_draw"):
        expected = median[figure] / median[f"{figure}_unhooked"]
        assert report["ratios"][f"{figure}_vs_unhooked"] == pytest.approx(expected)


def test_the_store_is_measured_against_the_usual_tools(unclone):
    ratios = unclone.json("bench", "--rounds", 1, "--only", "store")["ratios"]
    assert ratios.keys() >= {"store_vs_pipe", "first_load_vs_pipe", "scan_vs_ripgrep"}
    assert ratios["checkpoint_vs_changed"] >= 1
    assert unclone.leftovers() == []
