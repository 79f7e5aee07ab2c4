// What bson's ObjectId takes from Math.random as it loads: the counter, and in version 1 also the
// value that tells processes apart. node-libraries.js renews that value in later versions.
/* global hook */
"use strict";

const hooked = new WeakSet();

// Gives the class a new counter after each restore, before `owner[name]` next runs. `finish` gets
// that method's result, and five bytes that are new since the restore.
function afterRestores(ObjectId, owner, name, finish = () => {}) {
  const original = owner?.[name];
  if (typeof original !== "function" || typeof ObjectId.index !== "number") return false;
  if (hooked.has(ObjectId)) return true;
  hooked.add(ObjectId);
  let [seen, fresh] = [0, null];
  owner[name] = function (time) {
    const now = hook.restores();
    if (now !== seen) {
      require("node:crypto");
      fresh = hook.load("crypto").randomFillSync(Buffer.alloc(8));
      ObjectId.index = fresh.readUIntBE(5, 3) % 0xffffff;
      seen = now;
    }
    const result = original.call(this, time);
    if (fresh) finish(result, fresh);
    return result;
  };
  return true;
}

// A bundle hides the class. Its IDs differ all the same, by their five random bytes.
exports.renewCounter = ({ file, url }) => {
  const renewIn = (module) => {
    const ObjectId = module?.ObjectId ?? module;
    return afterRestores(ObjectId, ObjectId, "getInc");
  };
  const later = (loading) => loading.then(renewIn).catch(() => {});
  const required = require.cache[file];
  // Version 4.0 draws before it exports anything.
  if (/\/(bson\.c?js|objectid\.js)$/.test(file) && required) {
    if (!renewIn(required.exports)) later(Promise.resolve().then(() => required.exports));
  } else if (/\/lib\/bson(\.node)?\.mjs$/.test(file)) {
    later(hook.import(url));
  }
};

// Called for each module in bson's folder, of which some load after this one.
exports.renewVersion1 = (folder) => {
  const ObjectId = require.cache[`${folder}/objectid.js`]?.exports;
  if (!`${ObjectId?.prototype?.generate}`.includes("buffer[4] = (MACHINE_ID >> 16)")) return;
  afterRestores(ObjectId, ObjectId.prototype, "generate", (id, fresh) => {
    for (let i = 0; i < 5; i++) id[4 + i] = fresh[i];
  });
};
