// Makes IDs without rest in two threads, for test_generators_under_load.py.
"use strict";

const assert = require("node:assert");
const { randomInt, randomUUID } = require("node:crypto");
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const { createInterface } = require("node:readline");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");
const { ObjectId } = require("bson");
const uuid = require("uuid");

const generation = () => readFileSync("/run/unclone/generation", "latin1");

// Returns what gives the first draws since the latest restore.
async function keepDrawing() {
  const { nanoid, random } = await import(require.resolve("nanoid"));
  const kinds = [
    [nanoid, /^[\w-]{21}$/],
    [() => random(16).toString("hex"), /^[\da-f]{32}$/],
    [() => uuid.v4(), /^[\da-f-]{36}$/],
    [randomUUID, /^[\da-f-]{36}$/],
    [() => String(new ObjectId()).slice(8), /^[\da-f]{16}$/],
    [() => String(randomInt(2 ** 47)), /^\d+$/],
  ];
  // It lies beside nanoid's pool, in the memory that small Buffers share.
  const neighbour = Buffer.from("the program's own data");
  let seen;
  let first;
  const round = () => {
    const now = generation();
    const values = Array.from({ length: 60 }, (_, i) => {
      const [draw, form] = kinds[i % kinds.length];
      const value = draw();
      assert.match(value, form);
      return value;
    });
    assert.equal(String(neighbour), "the program's own data");
    if (now !== seen) [seen, first] = [now, values];
    return first;
  };
  const go = () => (round(), setImmediate(go));
  go();
  return round;
}

async function main() {
  const firstDraws = await keepDrawing();
  if (!isMainThread) return parentPort.on("message", () => parentPort.postMessage(firstDraws()));
  const worker = new Worker(__filename);
  const report = async () => {
    worker.postMessage("report");
    const [theirs] = await once(worker, "message");
    console.log(JSON.stringify({ main: firstDraws(), worker: theirs }));
  };
  await report();
  createInterface({ input: process.stdin }).on("line", report);
}

main();
