// The libraries whose random state is renewed. Each is known by its code around the draw, with any
// names for its variables. So a copy is found inside a bundle too, and a version that works in
// another way is never taken for a known one.
/* global hook */
"use strict";

const { addon, restores } = hook;
const { noticeId } = hook.load("draws");
const { randomFillSync } = hook.load("crypto");
const { MARK } = hook.load("sites");

// From unclone.h.
const REFILL = 2;
const REACH = 1000;

// A pattern for tokens that are joined without spaces. ID is any name, and @ marks the site's call.
function pattern(parts) {
  const source = parts.raw[0].replace(/\s/g, "").replaceAll("ID", String.raw`[\w$]+`);
  const expression = new RegExp(source.replaceAll("@", MARK));
  return (site) => expression.test(site.fact(codeAround));
}

function codeAround(site) {
  const code = site.tokens()?.join("") ?? "";
  const call = code.indexOf(MARK);
  return code.slice(Math.max(call - REACH, 0), call + REACH);
}

const NANOID_BUFFER = pattern`!(ID)\|\|\1\.length<(ID)[)?({]+ \1=Buffer\.allocUnsafe\(\2\*ID\)[;,]
  [\w$.,()]+ @\(\1\)[;,] ID=0`;
const NANOID_STRING = pattern`(ID)\+(ID)>(ID)\.length\)\{ (?:(?!return|@).)* @ (?:(?!return).)*
  \3=ID\.toString\(["']latin1["']\)[;,] \1=0;?\};? (?:return)?\1\+=\2[;,]
  (?:return)?\3\.substring\(\1-\2,\1\)`;
const UUID_POOL = pattern`(ID)>(ID)\.length-16[)&({]+ [\w$.,()]+ @\(\2\)[;,] \1=0[;,)}]+
  (?:return)?\2\.slice\(\1,\(?\1\+=16\)`;
const UUID_V1 = pattern`@\(\)[;,] [^{}]{0,200} \.clockseq, [^{}]{0,40} \.node,`;
const UUID_V6 = pattern`@\([^;]{0,80} _v6:`;
const WS_MASKS = pattern`@\((ID),0,[\w$*]+\)[;,] (ID)=0[;,)}]+
  (ID)\[0\]=\1\[\2\+\+\][;,] \3\[1\]=\1\[\2\+\+\][;,]
  \3\[2\]=\1\[\2\+\+\][;,] \3\[3\]=\1\[\2\+\+\]`;
const UNDICI_MASKS = pattern`@\(\(?(ID)\?\?=Buffer\.allocUnsafe(?:Slow)?\(ID\)\)?,0,ID\)[;,)}]+
  (?:return)?\[\1\[(ID)\+\+\],\1\[\2\+\+\],\1\[\2\+\+\],\1\[\2\+\+\]\]`;
const BASE64ID = pattern`@\(ID,function\(ID,(ID)\)\{;?
  (ID)\.bytesBuffer=\1[;,] \2\.bytesBufferIndex=0[;,] \2\.isGeneratingBytes=`;
const BSON_BY_NAME = pattern`PROCESS_UNIQUE(?:\?\?)?= (?:\(0,)?[\w$.]*randomBytes\)? @\(5\)`;
const BSON_MINIFIED = pattern`(ID)=(?:\(0,)?[\w$.]+\)? @\(5\)[;,)}]+
  (?:return)?(ID)\[4\]=\1\[0\],\2\[5\]=\1\[1\],\2\[6\]=\1\[2\],\2\[7\]=\1\[3\],\2\[8\]=\1\[4\]`;
const BSON_SOURCE = pattern`return[\w$.]+ @\(ID\.allocate\(ID\)\);?\}`;
const isBson = (site) => (BSON_BY_NAME(site) || BSON_MINIFIED(site)) && site.mentions("_bsontype");

const define = (object, name, property) =>
  Object.defineProperty(object, name, { configurable: true, ...property });

// For a buffer that its library never hands out. The restore itself overwrites it.
const registrations = new WeakMap();
function refillAtRestores({ bytes }) {
  registrations.set(bytes, addon.register(bytes, REFILL));
}

// nanoid up to 5 hands out views of its pool, so those bytes must stay. It makes a new pool when it
// finds the old one too short.
function expireBuffer({ bytes, size, before }) {
  const { buffer, byteOffset } = bytes;
  const whole = Buffer.from(buffer, byteOffset, size);
  define(bytes, "length", { get: () => (restores() === before ? size : 0) });
  define(bytes, "subarray", { value: (start, end) => whole.subarray(start, end) });
}

// nanoid 6 keeps its pool as a string, and is about to make that. It gets a stand-in, which is
// empty after a restore. None but its own code runs until then.
class ExpiringText {
  constructor(text, before) {
    this.text = text;
    this.before = before;
  }
  get length() {
    return restores() === this.before ? this.text.length : 0;
  }
  substring(start, end) {
    return this.text.substring(start, end);
  }
}

let isExpectingText = false;
function expireText(draw) {
  // Its first pool is one ID, which leaves nothing over.
  draw.mustSeeNext = draw.size > 64;
  if (isExpectingText) return;
  isExpectingText = true;
  const { toString } = Buffer.prototype;
  const { before } = draw;
  Buffer.prototype.toString = function (encoding, start, end) {
    const text = toString.call(this, encoding, start, end);
    if (encoding !== "latin1") return text;
    Buffer.prototype.toString = toString;
    isExpectingText = false;
    return new ExpiringText(text, before);
  };
}

// uuid takes copies from its pool. Whoever gets them may keep them, as its own v1 does.
function refillOnSlice({ bytes, before }) {
  const whole = bytes.subarray();
  let seen = before;
  define(bytes, "slice", {
    value: function slice(start, end) {
      const now = restores();
      if (now !== seen) randomFillSync(whole);
      seen = now;
      noticeId(slice, true);
      return whole.slice(start, end);
    },
  });
}

// base64id makes the session IDs of Socket.IO from views of its pool.
function replaceOnSlice(draw) {
  draw.whenDrawn = (bytes) => {
    let [seen, current] = [draw.before, bytes];
    const slice = (start, end) => {
      const now = restores();
      if (now !== seen) current = randomFillSync(Buffer.alloc(bytes.length));
      seen = now;
      return current.subarray(start, end);
    };
    define(bytes, "slice", { value: slice });
  };
}

function renewBson(draw, site) {
  refillAtRestores(draw);
  hook.load("bson").renewCounter(site);
}

// uuid's v1 keeps a node ID from its first draw, where nothing can reach it. Its v6 does not.
const noteNodeId = (site) =>
  hook.load("holders").note(`${site.owner} keeps one node ID for all UUIDs of version 1`);

// What sees to this draw's library, and the site that showed it.
function recognise({ bytes, size, isFill, sites: [site, caller, outer] }) {
  if (size === 16 && caller?.fact(UUID_V1) && !outer?.fact(UUID_V6)) {
    caller.fact(noteNodeId);
    return null;
  }
  if (!bytes) return site.fact(BASE64ID) ? [replaceOnSlice] : null;
  if (size === 5) {
    const owner = isFill && site.fact(BSON_SOURCE) ? caller : site;
    if (owner?.fact(isBson)) return [renewBson, owner];
  }
  if (!isFill) return null;
  // A Buffer's slices are views, which a refill would change.
  if (size === 256 && !Buffer.isBuffer(bytes) && site.fact(UUID_POOL)) return [refillOnSlice];
  const isNodesUndici = site.url === "node:internal/deps/undici/undici";
  if (size >= 8192 && (isNodesUndici || site.fact(WS_MASKS) || site.fact(UNDICI_MASKS))) {
    return [refillAtRestores];
  }
  if (!Buffer.isBuffer(bytes)) return null;
  if (site.fact(NANOID_BUFFER)) return [expireBuffer];
  return caller?.fact(NANOID_STRING) ? [expireText] : null;
}

const renewed = new WeakSet();

// False if the draw is no known library's.
exports.renew = (draw) => {
  if (renewed.has(draw.bytes)) return true;
  const [renew, site] = recognise(draw) ?? [];
  if (!renew) return false;
  hook.attempt(() => renew(draw, site));
  if (draw.bytes) renewed.add(draw.bytes);
  return true;
};
