"""Answers in the way of draws.py, with each draw made by a child process of its own."""

import json
import os
import sys


def serve(set_ups):
    """A set-up runs in its child, and returns the function that draws."""
    children = {}
    for name, set_up in set_ups.items():
        (questions, asking), (answers, answering) = os.pipe(), os.pipe()
        if os.fork() == 0:
            os.close(asking)
            draw = set_up()
            while os.read(questions, 1):
                os.write(answering, str(draw()).encode())
            os._exit(0)
        os.close(answering)
        children[name] = asking, answers

    def ask(asking, answers):
        os.write(asking, b".")
        return os.read(answers, 4096).decode() or sys.exit("a child has died")

    while True:
        print(json.dumps({name: ask(*pipes) for name, pipes in children.items()}), flush=True)
        if not sys.stdin.readline():
            return
