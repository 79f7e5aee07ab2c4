// The audit's probes for generators inside Node. See main.cpp for the protocol.
"use strict";

const crypto = require("node:crypto");
const fs = require("node:fs");
const tls = require("node:tls");

const server = tls.createServer();

const probes = {
  node_math_random: () => String(Math.random()),
  node_crypto: () => crypto.randomBytes(16).toString("hex"),
  // The first 16 bytes are the key's name, which every ticket shows in the clear.
  tls_ticket_key: () => server.getTicketKeys().toString("hex", 0, 16),
};

function report() {
  const fields = Object.entries(probes).map(([name, probe]) => `${name}=${probe()}`);
  fs.writeSync(1, `${fields.join("\t")}\n`);
}

report();
const request = Buffer.alloc(256);
while (fs.readSync(0, request) > 0) report();
