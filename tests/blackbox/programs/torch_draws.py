"""Draws from PyTorch's generators, in the way of draws.py."""

import contextlib

import torch
from forked import serve


def after(*steps, draw=lambda: torch.rand(4)):
    def set_up():
        for step in steps:
            step()
        return lambda: draw().tolist()

    return set_up


def own_after(step):
    def set_up():
        generator = torch.Generator()
        step(generator)
        return lambda: torch.rand(4, generator=generator).tolist()

    return set_up


def seven():
    torch.manual_seed(7)


def borrow():
    with torch.random.fork_rng():
        torch.manual_seed(1)
        for _ in range(300):
            torch.set_rng_state(torch.get_rng_state())


def set_wrong_state():
    with contextlib.suppress(RuntimeError):
        torch.set_rng_state(torch.zeros(len(torch.get_rng_state()), dtype=torch.uint8))
        raise AssertionError


def set_state_of_seven():
    torch.set_rng_state(torch.Generator().manual_seed(7).get_state())


def choose_the_systems_seed():
    torch.get_rng_state()
    torch.manual_seed(torch.initial_seed())
    borrow()


def choose_an_earlier_seed():
    seed = torch.seed()
    borrow()
    seven()
    torch.manual_seed(seed)
    borrow()


def gauss():
    return torch.randn(1, dtype=torch.float64)


def shuffle():
    return next(iter(torch.utils.data.DataLoader(range(30), batch_size=30, shuffle=True)))


def workers_draw():
    loader = torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: torch.rand(4))
    return next(iter(loader))


torch.set_num_threads(1)
serve(
    {
        "unseeded_rand": after(),
        "unseeded_gauss": after(draw=gauss),
        "unseeded_float_gauss": after(draw=lambda: torch.randn(1)),
        "unseeded_dropout": after(draw=lambda: torch.nn.functional.dropout(torch.ones(64))),
        "unseeded_sample": after(draw=lambda: torch.multinomial(torch.ones(1000), 8)),
        "unseeded_shuffle": after(draw=shuffle),
        "unseeded_worker": after(draw=workers_draw),
        "unseeded_initial_seed": after(draw=lambda: torch.tensor(torch.initial_seed() >> 1)),
        "unseeded_again": after(seven, torch.seed),
        "unseeded_borrowed": after(borrow),
        "unseeded_after_an_error": after(set_wrong_state),
        "unseeded_own": own_after(torch.Generator.seed),
        "unseeded_copy": own_after(lambda own: own.set_state(torch.get_rng_state())),
        "seeded_rand": after(seven),
        "seeded_gauss": after(seven, draw=gauss),
        "seeded_shuffle": after(seven, draw=shuffle),
        "seeded_directly": after(lambda: torch.default_generator.manual_seed(7)),
        "seeded_in_cpp": after(lambda: torch.ops.aten.manual_seed(7)),
        "seeded_by_state": after(set_state_of_seven),
        "seeded_borrowed": after(seven, borrow),
        "seeded_own": own_after(lambda own: (own.seed(), own.manual_seed(7))),
        "seeded_own_by_default": own_after(id),
        "chosen_initial_seed": after(choose_the_systems_seed),
        "chosen_earlier_seed": after(choose_an_earlier_seed),
    }
)
