// What a program can observe around a draw, and that the hook must leave as it is. Each draw is
// the first at its place, so the hook reads the code around it.
"use strict";

const assert = require("node:assert/strict");
const crypto = require("node:crypto");
const fs = require("node:fs");
const { promisify } = require("node:util");

const checks = {
  lastMatch() {
    const names = ["input", "lastMatch", "leftContext", "rightContext", "$1", "$2", "$3", "$4"];
    const read = () => names.map((name) => RegExp[name]);
    /(?<=(a)\n)(b(c))(x)?/.test("a\nbc d");
    const before = read();
    crypto.randomBytes(8);
    assert.deepEqual(read(), before);
  },
  spyOnFiles() {
    const { readFileSync, statSync } = fs;
    let calls = 0;
    fs.readFileSync = fs.statSync = () => calls++;
    crypto.randomUUID();
    Object.assign(fs, { readFileSync, statSync });
    assert.equal(calls, 0);
  },
  propertiesOfError() {
    const before = Object.getOwnPropertyDescriptors(Error);
    crypto.randomBytes(8);
    assert.deepEqual(Object.getOwnPropertyDescriptors(Error), before);
  },
  // As Babel's and stack-chain's is.
  formatterBehindAccessor() {
    let sets = 0;
    const get = () => () => "formatted";
    const set = () => sets++;
    Object.defineProperty(Error, "prepareStackTrace", { configurable: true, get, set });
    crypto.randomBytes(8);
    const { stack } = new Error();
    delete Error.prepareStackTrace;
    assert.deepEqual([stack, sets], ["formatted", 0]);
  },
  async functions() {
    assert.equal((await promisify(crypto.randomBytes)(8)).length, 8);
    assert.equal((await promisify(crypto.randomFill)(Buffer.alloc(8), 2)).length, 8);
    assert.equal((await import("node:crypto")).randomBytes, crypto.randomBytes);
    assert.deepEqual([crypto.randomBytes.name, crypto.randomBytes.length], ["randomBytes", 2]);
    assert.throws(() => crypto.randomBytes(-1), { code: "ERR_OUT_OF_RANGE" });
  },
};

module.exports = async (names = Object.keys(checks)) => {
  for (const name of names) await checks[name]();
};
