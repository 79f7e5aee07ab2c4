// Wraps the functions by which a program draws from Node, and renews Node's own batches: one for
// UUIDs of every version, and one for randomInt. Those cannot be reached, but they can be used up.
// The next batch comes from OpenSSL, and so from the kernel.
/* global hook */
"use strict";

const UUIDS_IN_A_BATCH = 128;
const INTEGERS_IN_A_BATCH = 1024;
const KNOWN = /^random(Bytes|Fill|FillSync|Int|UUID|UUIDv7)$/;
const { restores } = hook;
const { noticeBytes, noticeFill, noticeId } = hook.load("draws");

function replace(owner, name, wrap) {
  const original = owner[name];
  if (typeof original !== "function") throw new Error(`there is no ${name}`);
  const { value: length } = Object.getOwnPropertyDescriptor(original, "length");
  owner[name] = Object.defineProperties(wrap(original), {
    name: { value: original.name },
    length: { value: length },
  });
}

// A restore in the middle of this is seen by the next call.
function drainer(batch) {
  let seen = 0;
  return (draw) => {
    const now = restores();
    if (now === seen) return;
    seen = now;
    for (let i = 0; i < batch; i++) draw();
  };
}

const drainUuids = drainer(UUIDS_IN_A_BATCH);
const drainIntegers = drainer(INTEGERS_IN_A_BATCH);

function watchBytes(crypto) {
  const aliases = ["prng", "pseudoRandomBytes", "rng"];
  const sameAliases = aliases.filter((alias) => crypto[alias] === crypto.randomBytes);
  replace(crypto, "randomBytes", (original) => {
    const randomBytes = function (size, callback) {
      const before = restores();
      let draw = null;
      const deliver = function (...results) {
        if (results[1]) draw?.whenDrawn?.(results[1]);
        return callback.apply(this, results);
      };
      const bytes = original(size, typeof callback === "function" ? deliver : callback);
      draw = noticeBytes(randomBytes, bytes, size, before);
      return bytes;
    };
    return randomBytes;
  });
  for (const alias of sameAliases) crypto[alias] = crypto.randomBytes;

  for (const name of ["randomFill", "randomFillSync"]) {
    replace(crypto, name, (original) => {
      const fill = function (buffer, offset, size, callback) {
        const before = restores();
        const result = original(buffer, offset, size, callback);
        noticeFill(fill, buffer, before);
        return result;
      };
      return fill;
    });
  }
}

exports.hookCrypto = () => {
  const crypto = require("node:crypto");
  const { randomUUID } = crypto;
  // The hooks' own draws are not watched.
  exports.randomFillSync = crypto.randomFillSync;
  watchBytes(crypto);

  for (const name of crypto.randomUUIDv7 ? ["randomUUID", "randomUUIDv7"] : ["randomUUID"]) {
    replace(crypto, name, (original) => {
      const makeUuid = function (options) {
        drainUuids(randomUUID);
        noticeId(makeUuid);
        return original(options);
      };
      return makeUuid;
    });
  }

  replace(crypto, "randomInt", (randomInt) => {
    const draw = () => randomInt(2 ** 47);
    return (...range) => {
      drainIntegers(draw);
      // Given a callback, Node fills its batch in the background, and one that was filled before a
      // capture could arrive after the draining.
      const at = typeof range[1] === "function" ? 1 : 2;
      const callback = range[at];
      if (typeof callback !== "function") return randomInt(...range);
      process.nextTick(callback, undefined, randomInt(...range.slice(0, at)));
    };
  });

  // A minor release may add one, with a batch of its own.
  for (const name of Object.keys(crypto)) {
    if (!name.startsWith("random") || KNOWN.test(name)) continue;
    replace(crypto, name, (original) => (...parts) => {
      hook.addon.reportKeyGap();
      return original(...parts);
    });
  }
};

exports.hookWebCrypto = () => {
  const { webcrypto } = require("node:crypto");
  const prototype = Object.getPrototypeOf(webcrypto);
  replace(prototype, "randomUUID", (original) => {
    const draw = () => original.call(webcrypto);
    return function randomUUID() {
      drainUuids(draw);
      noticeId(randomUUID);
      return original.call(this);
    };
  });
  replace(prototype, "getRandomValues", (original) => {
    return function getRandomValues(array) {
      const before = restores();
      const result = original.apply(this, arguments);
      noticeFill(getRandomValues, array, before);
      return result;
    };
  });
};
