// Calls every method of the TypeScript client, and of what those return, on the mock at UNCLONE_URL.
import { Unclone, UncloneError } from "unclone";

const visited = new Set([Object, Array, Buffer, Function]);

function methodsOf(object) {
  if (object === Object.prototype) return [];
  return [...Object.getOwnPropertyNames(object), ...methodsOf(Object.getPrototypeOf(object))];
}

async function outcomeOf(object, method) {
  try {
    const outcome = await object[method](...Array(object[method].length).fill("1"));
    return outcome?.[Symbol.asyncIterator] ? await outcome.next() : outcome;
  } catch (error) {
    // The mock's streams are empty, and the local folder "1" is missing.
    if (!(error instanceof UncloneError) && error.code !== "ENOENT") throw error;
  }
}

async function visit(value) {
  if (Array.isArray(value)) return visit(value[0]);
  if (typeof value !== "object" || value === null || visited.has(value.constructor)) return;
  visited.add(value.constructor);
  for (const part of Object.values(value)) await visit(part);
  for (const method of methodsOf(Object.getPrototypeOf(value))) {
    if (method !== "constructor" && method !== "close") await visit(await outcomeOf(value, method));
  }
}

await visit(new Unclone({ retries: 0 }));
