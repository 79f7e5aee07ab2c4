// The libraries of ids.mjs that come as CommonJS.
"use strict";

// bson 8 looks for it as it loads.
globalThis.crypto ??= require("node:crypto").webcrypto;

const sessions = require("base64id");
const { Sender } = require("ws");

const mask = () => Sender.frame(Buffer.alloc(0), { mask: true, opcode: 1 })[0].toString("hex", 2);

module.exports = {
  bson4: require("bson4"),
  bson8: require("bson8"),
  nanoid3_required: require("nanoid3"),
  uuid8: require("uuid8"),
  session_id: () => sessions.generateId(),
  ws_masks: () => mask() + mask(),
};
