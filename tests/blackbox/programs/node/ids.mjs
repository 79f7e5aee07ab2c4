// Draws from libraries that keep a pool or a per-process value, in the way of draws.py. The tests
// also bundle it. Names that start with "kept" are values that the program drew once and holds.
import crypto from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Worker, isMainThread, parentPort } from "node:worker_threads";
import * as bson6 from "bson6";
import * as nanoid3 from "nanoid3";
import * as nanoid5 from "nanoid5";
import * as nanoid6 from "nanoid6";
import * as uuid13 from "uuid13";
import required from "./required.cjs";

// Node 18 has it only in its REPL.
globalThis.crypto ??= crypto.webcrypto;

const draws = { uuid: () => crypto.randomUUID() };
if (crypto.randomUUIDv7) {
  // Only this has filled the batch when the first capture comes.
  let isFirst = true;
  draws.uuid = () => (isFirst ? ((isFirst = false), "") : crypto.randomUUID());
  draws.uuid_v7 = () => crypto.randomUUIDv7().slice(15);
}

function addLibrary(name, library) {
  if (library.nanoid) {
    const custom = library.customAlphabet("0123456789", 20);
    // Version 6 draws ahead only from the second ID on.
    draws[name] = () => library.nanoid() + library.nanoid();
    draws[`${name}_custom`] = () => custom() + custom();
  } else if (library.ObjectId) {
    draws[`${name}_value`] = () => String(new library.ObjectId()).slice(8, 18);
    draws[`counter_${name}`] = () => String(new library.ObjectId()).slice(18);
  } else if (library.v4) {
    draws[name] = () => library.v4({});
  } else {
    draws[name] = library;
  }
}
const libraries = { bson6, nanoid3, nanoid5, nanoid6, uuid13, ...required };
for (const [name, library] of Object.entries(libraries)) addLibrary(name, library);

// nanoid gives a view of its pool, and never fills that pool again in this program.
const key = nanoid5.random(16);
draws.kept_key = () => key.toString("hex");

const draw = () => Object.entries(draws).map(([name, next]) => [name, next()]);

async function serve() {
  const worker = new Worker(process.argv[1]);
  const report = async () => {
    worker.postMessage("draw");
    const [theirs] = await once(worker, "message");
    const values = [...draw(), ...theirs.map(([name, value]) => [`${name}_in_worker`, value])];
    console.log(JSON.stringify(Object.fromEntries(values)));
  };
  await report();
  createInterface({ input: process.stdin }).on("line", report);
}

if (isMainThread) serve();
else parentPort.on("message", () => parentPort.postMessage(draw()));
