// Node keeps TLS ticket keys of its own, beside OpenSSL's, and no cache of sessions. A context's
// keys are replaced when it is first used after a restore, unless the program has set them.
/* global hook */
"use strict";

const NEVER = -1;

exports.hookTls = () => {
  const { attempt, restores } = hook;
  const tls = require("node:tls");
  const { hkdfSync } = require("node:crypto");
  const native = Object.getPrototypeOf(new tls.SecureContext().context);
  const { init, getTicketKeys, setTicketKeys } = native;
  const { _init: initSocket } = tls.TLSSocket.prototype;
  const { _setServerData: setServerData } = tls.Server.prototype;
  for (const method of [init, getTicketKeys, setTicketKeys, initSocket, setServerData]) {
    if (typeof method !== "function") throw new Error("the tls module has changed");
  }

  // For each context whose keys are Node's: the count of restores when they were drawn.
  const drawnAt = new WeakMap();
  // A cluster gives all its workers the keys of the first, also those that start after a restore.
  // Each derives its own from them and the generation, so they agree with no sibling but each other.
  const clusterKeys = new WeakMap();
  const makeKeys = (context) => {
    if (!clusterKeys.has(context)) return hook.load("crypto").randomFillSync(Buffer.alloc(48));
    const fs = require("node:fs");
    const folder = fs.existsSync("/dev/unclone/generation") ? "/dev" : "/run";
    const generation = fs.readFileSync(`${folder}/unclone/generation`);
    return Buffer.from(hkdfSync("sha256", clusterKeys.get(context), generation, "tickets", 48));
  };
  const renew = (context) => {
    const now = restores();
    if ((drawnAt.get(context) ?? now) === now) return;
    setTicketKeys.call(context, makeKeys(context));
    drawnAt.set(context, now);
  };

  native.init = function (...options) {
    drawnAt.set(this, restores());
    return init.apply(this, options);
  };
  native.getTicketKeys = function () {
    renew(this);
    return getTicketKeys.call(this);
  };
  native.setTicketKeys = function (keys) {
    drawnAt.delete(this);
    return setTicketKeys.call(this, keys);
  };
  tls.TLSSocket.prototype._init = function (...parts) {
    if (this._tlsOptions?.isServer) attempt(() => renew(this._handle._secureContext.context));
    return initSocket.apply(this, parts);
  };
  tls.Server.prototype._setServerData = function (data) {
    const context = this._sharedCreds?.context;
    const areNodes = drawnAt.has(context);
    setServerData.call(this, data);
    if (!areNodes) return;
    clusterKeys.set(context, getTicketKeys.call(context));
    drawnAt.set(context, NEVER);
  };
};
