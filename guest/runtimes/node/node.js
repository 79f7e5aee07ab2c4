// Runs before the program in every thread of Node. Each line here adds to Node's start-up, so the
// hooks for a built-in module are loaded only once that module is.
"use strict";

const [OLDEST, NEWEST] = [18, 26];
const OPTION = `--require ${__filename}`;

// V8 keeps the state of Math.random in a heap that moves, so this takes its place: xoshiro128**,
// started again from `words` when a fresh clone has wiped the flag there. See Words in addon.cpp.
// It refers to nothing outside itself, as it is also compiled in other realms.
function replaceMathRandom(words, state) {
  Math.random = {
    random() {
      if (words[1] === 0) {
        words[1] = 1;
        for (let i = 0; i < 4; i++) state[i] = words[2 + i];
      }
      const a = state[0];
      const b = state[1];
      const c = state[2] ^ a;
      const d = state[3] ^ b;
      state[0] = a ^ d;
      state[1] = b ^ c;
      state[2] = c ^ (b << 9);
      state[3] = (d << 11) | (d >>> 21);
      // A double needs more than the 32 bits of one step, so a second word is scrambled too.
      const high = (b << 2) + b;
      const low = (c << 2) + c;
      const x = (high << 7) | (high >>> 25);
      const y = (low << 7) | (low >>> 25);
      return ((((x << 3) + x) >>> 5) * 2 ** 26 + (((y << 3) + y) >>> 6)) * 2 ** -53;
    },
  }.random;
}

function hideOption() {
  const options = process.env.NODE_OPTIONS ?? "";
  if (options === OPTION) delete process.env.NODE_OPTIONS;
  else if (options.startsWith(`${OPTION} `)) {
    process.env.NODE_OPTIONS = options.slice(OPTION.length + 1);
  }
  if (process.execArgv[1] === __filename) process.execArgv.splice(0, 2);
  delete require.cache[__filename];
}

// Node appends a built-in module's name to this list as soon as it has run, by whatever route it
// was asked for. An append to an array consults the array's prototype.
function whenLoaded(hooks, run) {
  const list = process.moduleLoadList;
  const notice = (entry) => {
    const hook = hooks.get(entry);
    if (hooks.delete(entry)) run(hook);
  };
  if (!list.includes("NativeModule fs")) throw new Error("the list of modules has changed");
  const set = (target, key, entry, receiver) => {
    const done = Reflect.set(target, key, entry, receiver);
    notice(entry);
    return done;
  };
  Object.setPrototypeOf(list, new Proxy(Object.create(Array.prototype), { set }));
  for (const entry of hooks.keys()) if (list.includes(entry)) notice(entry);
}

// Node asks for a module's search path just before it runs that module.
function whenRequired(notice) {
  const Module = module.constructor;
  const { _nodeModulePaths: original } = Module;
  Module._nodeModulePaths = function _nodeModulePaths(folder) {
    const paths = original.call(this, folder);
    notice(folder);
    return paths;
  };
}

function install(addon) {
  const words = new Int32Array(addon.words);
  const state = new Int32Array(4);
  const flags = `${process.execArgv} ${process.env.NODE_OPTIONS}`;
  const isSeeded = flags.includes("--random-seed") || flags.includes("--random_seed");
  const parts = {};
  let count = 0;

  // What the other scripts know as `hook`.
  const hook = {
    addon,
    // How many CommonJS modules have begun to load.
    modules: 0,
    // A number that is 0 until the first restore, and grows with each.
    restores: () => (words[0] === 0 ? ((words[0] = 1), ++count) : count),
    import: (url) => import(url),
    // Not `require`: the program may have replaced its loader by then.
    load(name) {
      if (!parts[name]) {
        const part = {};
        addon.compile(`${__dirname}/node-${name}.js`)(part, require, hook);
        parts[name] = part;
      }
      return parts[name];
    },
    attempt(action, report = addon.reportKeyGap) {
      try {
        return action();
      } catch {
        report();
      }
    },
  };
  const { attempt, load } = hook;
  const hookDns = () => attempt(() => load("dns").hookDns(), addon.reportGap);
  const hooks = new Map([
    ["NativeModule dns", hookDns],
    ["NativeModule internal/dns/promises", hookDns],
    ["NativeModule crypto", () => load("crypto").hookCrypto()],
    ["NativeModule internal/crypto/webcrypto", () => load("crypto").hookWebCrypto()],
    ["NativeModule tls", () => load("tls").hookTls()],
    // Its endpoints keep secrets for tokens.
    ["NativeModule quic", addon.reportKeyGap],
    ["NativeModule worker_threads", () => load("realms").hookWorkers(__filename)],
  ]);
  if (!isSeeded) {
    replaceMathRandom(words, state);
    const hookContexts = () => load("realms").hookContexts(replaceMathRandom, [words, state]);
    hooks.set("NativeModule vm", () => attempt(hookContexts, addon.reportGap));
  }
  whenLoaded(hooks, attempt);
  whenRequired((folder) => {
    hook.modules++;
    if (folder.endsWith("/lib/bson")) attempt(() => load("bson").renewVersion1(folder));
  });
}

// Without the addon nothing notes the process as covered, so a capture reports it.
const addon = { exports: {} };
try {
  hideOption();
  const major = parseInt(process.versions.node);
  if (major >= OLDEST && major <= NEWEST) {
    process.dlopen(addon, `${__dirname}/node.so`);
    install(addon.exports);
  }
} catch {
  addon.exports.reportKeyGap?.();
}
