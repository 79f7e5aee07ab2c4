"""Stock servers and clients, each of which has handled a request that made IDs. Says "ready"."""

import multiprocessing
import secrets
import sys
import threading
import time
import uuid
from wsgiref.simple_server import make_server

import django.conf
import django.core.wsgi
import django.http
import django.middleware.csrf
import django.urls
import fastapi
import flask
import httpx
import numpy as np
import openai
import pandas as pd
import requests
import uvicorn
import werkzeug.serving

flask_app, fast_app = flask.Flask("app"), fastapi.FastAPI()


@flask_app.post("/<path:_any>")
def flask_view(_any):
    flask.g.request_id = uuid.uuid4()
    return flask.jsonify(id=str(flask.g.request_id), token=secrets.token_hex())


@fast_app.middleware("http")
async def add_request_id(request, call_next):
    request.state.id = str(uuid.uuid4())
    response = await call_next(request)
    response.headers["x-request-id"] = request.state.id
    return response


@fast_app.post("/{_any:path}")
async def fast_view(_any: str):
    return {"id": str(uuid.uuid4()), "token": secrets.token_urlsafe()}


def django_view(request):
    request.id = uuid.uuid4()
    token = django.middleware.csrf.get_token(request)
    return django.http.JsonResponse({"id": uuid.uuid4(), "token": token})


def in_thread(function):
    threading.Thread(target=function, daemon=True).start()


def call(port):
    url = f"http://127.0.0.1:{port}/"
    session.post(url + "a", files={"a": b"b"}).raise_for_status()
    client.post(url + "a", files={"a": b"b"}).raise_for_status()
    return openai.OpenAI(base_url=url, api_key="none").chat.completions.create(
        model="none", messages=[]
    )


urlpatterns = [django.urls.re_path("", django_view)]
django.conf.settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="none", ALLOWED_HOSTS=["*"])
flask_server = werkzeug.serving.make_server("127.0.0.1", 0, flask_app, threaded=True)
django_server = make_server("127.0.0.1", 0, django.core.wsgi.get_wsgi_application())
fast_server = uvicorn.Server(uvicorn.Config(fast_app, port=0, access_log=False))
with multiprocessing.get_context("fork").Pool(1) as pool:
    squares = pool.map(abs, range(4))
for run in (flask_server.serve_forever, django_server.serve_forever, fast_server.run):
    in_thread(run)
while not fast_server.started:
    time.sleep(0.1)

session, client = requests.Session(), httpx.Client(timeout=60)
flask_reply = call(flask_server.server_port)
django_reply = call(django_server.server_port)
fast_reply = call(fast_server.servers[0].sockets[0].getsockname()[1])
generator = np.random.default_rng()
table = pd.DataFrame(generator.random((4, 4))).sample(2)
print("ready", flush=True)
sys.stdin.read()
