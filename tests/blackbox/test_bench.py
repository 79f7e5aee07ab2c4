import pytest


@pytest.mark.slow
def test_each_ratio_is_of_two_figures_from_the_same_run(unclone):
    report = unclone.json("bench", "--rounds", 1, "--restores-only")
    median = {name: figure["p50"] for name, figure in report["figures"].items()}
    for ratio, figure, baseline in [
        ("create_vs_bare", "safe_restore", "bare_restore"),
        ("create_vs_boot", "safe_restore", "cold_boot"),
        ("memory_vs_bare", "safe_memory", "bare_memory"),
    ]:
        assert report["ratios"][ratio] == pytest.approx(median[figure] / median[baseline])
    for restore in ("bare_restore", "safe_restore"):
        phases = [took for name, took in median.items() if name.startswith(f"{restore}.")]
        assert 0.9 * median[restore] < sum(phases) <= median[restore]
    assert unclone.leftovers() == []
