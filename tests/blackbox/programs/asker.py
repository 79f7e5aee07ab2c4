"""Keeps one HTTPS connection, and makes a request on it for each line of input."""

import http.client
import json
import ssl
import sys

context = ssl.create_default_context()
server = http.client.HTTPSConnection(sys.argv[1], context=context)
print("ready", flush=True)
for _ in sys.stdin:
    try:
        server.request("GET", "/echo", headers={"Authorization": f"Bearer {sys.argv[2]}"})
        answer = server.getresponse()
        print(json.dumps({"status": answer.status, "body": answer.read().decode()}), flush=True)
    except (OSError, http.client.HTTPException) as error:
        server.close()
        print(json.dumps({"status": type(error).__name__}), flush=True)
