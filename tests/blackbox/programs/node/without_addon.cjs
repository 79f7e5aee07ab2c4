// For --require: runs the hook's scripts from the source tree, with a stand-in for node.so that
// only lists what they register. No restore ever comes.
"use strict";

const { readFileSync } = require("node:fs");
const { compileFunction } = require("node:vm");

const registered = new Set();
const gap = () => registered.add({ text: "a gap" });
const addon = {
  words: new Int32Array([1, 0, 1, 2, 3, 4]).buffer,
  compile: (filename) =>
    compileFunction(readFileSync(filename, "utf8"), ["exports", "require", "hook"], { filename }),
  read: (file) => readFileSync(file, "utf8"),
  register(bytes, action) {
    const entry = { text: action === 4 ? `${bytes}` : "a refill" };
    registered.add(entry);
    return entry;
  },
  withdraw: (entry) => registered.delete(entry),
  reportGap: gap,
  reportKeyGap: gap,
};
process.dlopen = (module) => (module.exports = addon);
require("../../../../guest/runtimes/node/node.js");

module.exports = { addon, registered: () => [...registered].map((entry) => entry.text) };
