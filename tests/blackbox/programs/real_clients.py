"""Libraries from PyPI with no setting of their own, which take turns for each line of input."""

import json
import os
import queue
import sys

import anthropic
import grpc
import httpx
import openai
import requests
from websockets.sync.client import connect

SITE = "https://one.test"
KEY = os.environ["API_KEY"]
LOGIN = {"authorization": f"Bearer {KEY}"}
QUESTION = {"model": "any", "messages": [{"role": "user", "content": "?"}], "stream": True}
chat = openai.OpenAI(base_url=f"{SITE}/private/v1", api_key=KEY)
messages = anthropic.Anthropic(base_url=f"{SITE}/private", api_key=KEY)


def streamed(pieces):
    """The server holds back the second piece until the first has arrived."""
    first = next(pieces)
    httpx.get(f"{SITE}/next")
    return first + "".join(pieces)


def by_grpc():
    with grpc.secure_channel("one.test", grpc.ssl_channel_credentials()) as channel:
        said = queue.Queue()
        call = channel.stream_stream("/test.Chat/Talk")(
            iter(said.get, None), metadata=[*LOGIN.items()]
        )
        for message in (b"word", b"x" * 2_000_000):
            said.put(message)
            assert next(call) == message
        said.put(None)
        assert list(call) == []
        return dict(call.trailing_metadata())["x-echo"]


def by_websocket():
    with connect("wss://one.test/socket", additional_headers=LOGIN) as peer:
        told = json.loads(peer.recv())
        for message in (b"word", b"x" * 500_000):
            peer.send(message)
            assert peer.recv() == message
        return told["headers"]["authorization"]


print("ready", flush=True)
for _ in sys.stdin:
    answers = {
        "openai": streamed(
            x.choices[0].delta.content for x in chat.chat.completions.create(**QUESTION)
        ),
        "anthropic": streamed(
            x.delta.text for x in messages.messages.create(max_tokens=9, **QUESTION)
        ),
        "requests": requests.get(f"{SITE}/private/note", headers=LOGIN, timeout=60).text,
        "httpx": httpx.get(f"{SITE}/private/note", headers=LOGIN).text,
        "grpc": by_grpc(),
        "websocket": by_websocket(),
    }
    print(json.dumps(answers), flush=True)
