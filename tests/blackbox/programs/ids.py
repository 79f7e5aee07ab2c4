"""The parts of IDs that have no time in them, in the way of draws.py."""

import uuid

from bson import ObjectId
from forked import serve


def part(begin, end):
    return lambda: lambda: ObjectId().binary[begin:end].hex()


def clock_sequence():
    return lambda: uuid.uuid1().clock_seq


ObjectId()
serve(
    {
        "crypto_process_value": part(4, 9),
        "crypto_counter": part(9, 12),
        "clock_sequence_a": clock_sequence,
        "clock_sequence_b": clock_sequence,
    }
)
