// Uses the packages in its arguments once each, as a template's warm-up would. None keeps anything
// that is not renewed.
"use strict";

const crypto = require("node:crypto");
const { once } = require("node:events");
const { createServer } = require("node:http");

const token = () => crypto.randomBytes(32).toString("hex");

function answer(request, response) {
  const nonce = crypto.webcrypto.getRandomValues(new Uint8Array(12));
  const body = { token: token(), id: crypto.randomUUID(), nonce: nonce.join() };
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify(body));
  request.resume();
}

async function listen(server = createServer(answer)) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

async function talk(WebSocket) {
  const server = createServer();
  const { WebSocketServer } = require("ws");
  const reply = (peer) => peer.on("message", () => peer.send(""));
  new WebSocketServer({ server }).on("connection", reply);
  const socket = new WebSocket((await listen(server)).replace("http", "ws"));
  await once(socket, "open");
  socket.send("hello");
  await once(socket, "message");
}

const uses = {
  async http() {
    await once(require("node:http").get(await listen()), "response");
  },
  // It keeps each for a while, but shows that it draws one for every use.
  async sessions() {
    class Session {
      id = token();
    }
    for (let i = 0; i < 4; i++) await new Promise((done) => setImmediate(done, new Session()));
  },
  untouched: () => require("./untouched.cjs")(),
  ws: () => talk(require("ws")),
  websocket: () => talk(globalThis.WebSocket),
  undici: () => talk(require("undici").WebSocket),
  async express() {
    await fetch(await listen(createServer(require("express")().get("/", answer))));
  },
  async fastify() {
    const app = require("fastify")().get("/", async () => ({ token: token() }));
    await fetch(await app.listen({ host: "127.0.0.1", port: 0 }));
  },
  async openai() {
    const { OpenAI } = require("openai");
    const client = new OpenAI({ apiKey: "none", baseURL: await listen() });
    await client.chat.completions.create({ model: "none", messages: [] });
  },
  async mongoose() {
    const { Schema, model } = require("mongoose");
    await new (model("note", new Schema({})))().validate();
  },
};

(async () => {
  for (const name of process.argv.slice(2)) await uses[name]();
  console.log("ready");
  process.stdin.resume();
})();
