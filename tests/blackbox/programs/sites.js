// Web sites for the tests of credentials, over HTTP/1.1 and HTTP/2. Its argument is a folder with
// site.key and site.crt. Each request goes into that folder's file `heard`.
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const http = require("node:http");
const http2 = require("node:http2");
const zlib = require("node:zlib");
const { WebSocketServer } = require("ws");

process.chdir(process.argv[2]);
const heard = fs.openSync("heard", "a");
const sockets = new WebSocketServer({ noServer: true, perMessageDeflate: true });
const waiting = [];

function note(request) {
  const { method, url, headers, httpVersion: version, socket } = request;
  const entry = { method, url, headers, version, at: socket.localAddress, from: socket.remotePort };
  fs.writeSync(heard, `${JSON.stringify(entry)}\n`);
  return JSON.stringify({ url, headers });
}

function keyOf({ headers }) {
  const [scheme, rest] = (headers.authorization ?? `Key ${headers["x-api-key"]}`).split(" ");
  return scheme === "Basic" ? atob(rest).split(":")[1] : rest;
}

/** Each event but the first waits for a request for /next, so a buffer on the way would stall it. */
async function sendEvents(response, events) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const [number, event] of events.entries()) {
    if (number === 1) await new Promise((resolve) => waiting.push(resolve));
    response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

const chatChunk = (content) => ({ choices: [{ index: 0, delta: { content } }] });
const textDelta = (text) => ({
  type: "content_block_delta",
  index: 0,
  delta: { type: "text_delta", text },
});

function serveGit(request, response) {
  const url = new URL(request.url, "https://a");
  const env = {
    GIT_PROJECT_ROOT: ".",
    GIT_HTTP_EXPORT_ALL: "1",
    PATH_INFO: url.pathname.replace("/private", ""),
    QUERY_STRING: url.search.slice(1),
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers["content-type"] ?? "",
  };
  const backEnd = spawn("git", ["http-backend"], { env: { ...process.env, ...env } });
  request.pipe(backEnd.stdin);
  const pieces = [];
  backEnd.stdout.on("data", (piece) => pieces.push(piece));
  backEnd.on("close", () => {
    const output = Buffer.concat(pieces);
    const end = output.indexOf("\r\n\r\n");
    const lines = output.subarray(0, end).toString().split("\r\n");
    response.writeHead(200, Object.fromEntries(lines.map((line) => line.split(": "))));
    response.end(output.subarray(end + 4));
  });
}

function servePrivate(request, response) {
  const path = decodeURIComponent(request.url.replace("/private/", ""));
  if (path.startsWith("repo.git")) return serveGit(request, response);
  if (path === "v1/chat/completions") return sendEvents(response, ["one ", "two"].map(chatChunk));
  if (path === "v1/messages") return sendEvents(response, ["one ", "two"].map(textDelta));
  response.statusCode = fs.existsSync(`files/${path}`) ? 200 : 404;
  return response.end(response.statusCode === 200 ? fs.readFileSync(`files/${path}`) : "");
}

function sendLarge(response, mebibytes) {
  const piece = Buffer.alloc(1 << 20, "a");
  const go = () => {
    while (mebibytes-- > 0) if (!response.write(piece)) return response.once("drain", go);
    return response.end();
  };
  go();
}

const routes = {
  echo(request, response, told) {
    response.setHeader("x-echo", request.headers.authorization ?? "");
    let body = "";
    request.on("data", (piece) => (body += piece));
    request.on("end", () => response.end(`${told}\n${body}`));
  },
  forms(request, response) {
    const key = keyOf(request);
    const shifted = ["", "a", "ab"].map((lead) => btoa(`${lead}${key}...`));
    response.end([...shifted, encodeURIComponent(key), JSON.stringify(key)].join("\n"));
  },
  async drip(request, response) {
    for (const letter of `<${keyOf(request)}>`) {
      response.write(letter);
      await new Promise((resolve) => setTimeout(resolve, 3));
    }
    response.end();
  },
  packed(request, response, told) {
    const [, , coding, what] = request.url.split("/");
    const pack = coding === "br" ? zlib.brotliCompressSync : zlib.gzipSync;
    response.writeHead(200, { "content-encoding": coding });
    response.end(pack(what === "key" ? told : "harmless"));
  },
  redirect(request, response) {
    response.writeHead(302, { location: "https://two.test/echo" }).end();
  },
  next(request, response) {
    for (const resolve of waiting.splice(0)) resolve();
    response.end();
  },
  large: (request, response) => sendLarge(response, Number(request.url.split("/")[2])),
  count(request, response) {
    let size = 0;
    request.on("data", (piece) => (size += piece.length));
    request.on("end", () => response.end(String(size)));
  },
  private(request, response) {
    if (fs.readFileSync("keys", "utf8").split("\n").includes(keyOf(request)))
      return servePrivate(request, response);
    return response.writeHead(401, { "www-authenticate": 'Basic realm="private"' }).end();
  },
  /** A gRPC method that answers each message as it comes. */
  "test.Chat"(request, response) {
    response.writeHead(200, { "content-type": "application/grpc" });
    response.addTrailers({ "grpc-status": "0", "x-echo": request.headers.authorization });
    request.pipe(response);
  },
};

function serve(request, response) {
  const told = note(request);
  (routes[request.url.split(/[/?]/)[1]] ?? routes.echo)(request, response, told);
}

function upgrade(request, socket, head) {
  const told = note(request);
  sockets.handleUpgrade(request, socket, head, (peer) => {
    const middle = told.indexOf("Bearer ") + 15;
    peer.send(told.slice(0, middle), { fin: false });
    peer.ping(keyOf(request));
    peer.send(told.slice(middle));
    peer.on("message", (data) => peer.send(data));
  });
}

const identity = { key: fs.readFileSync("site.key"), cert: fs.readFileSync("site.crt") };
for (const port of [443, 8443])
  http2.createSecureServer({ ...identity, allowHTTP1: true }, serve).on("upgrade", upgrade).listen(port);
http.createServer(serve).listen(80, () => console.log("ready"));
process.stdin.on("end", () => process.exit()).resume();
