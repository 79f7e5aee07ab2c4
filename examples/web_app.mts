// A web app on its URL, and a fork of it that signs with a key of its own.
// The daemon needs a TCP listener: unclone serve --listen 8080
import { text } from "node:stream/consumers";

import { Unclone } from "unclone";

// The key is read for each request. If the app kept it in memory, the fork would be refused.
const APP = `
import hmac, http.server, pathlib, socket

class App(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        key = pathlib.Path("/run/secrets/key").read_bytes()
        signature = hmac.new(key, self.path.encode(), "sha256").hexdigest()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{socket.gethostname()} signs {self.path}: {signature}".encode())

server = http.server.HTTPServer(("127.0.0.1", 8000), App)
print("listening", flush=True)
server.serve_forever()
`;

const secrets = { key: { generate: 32 } };

using client = new Unclone();
await using app = await client.sandboxes.create({ publicPort: 8000, ttl_seconds: 3600, secrets });
const server = await app.start(["python3", "-c", APP]);
for await (const piece of server.output()) {
  if (piece.type === "exit") throw new Error(`the app ended with status ${piece.exit.status}`);
  if (piece.type === "stdout") break;
}
await using preview = (await app.fork({ secrets }))[0];

console.log(app.id, app.url);
console.log(preview.id, await preview.ports.expose(8000));
console.error("Ctrl-D removes both.");
await text(process.stdin);
