// Workers and vm contexts, each of which has a Math.random of its own.
/* global hook */
"use strict";

// A worker inherits node.js with its parent's options, unless it is given options or variables of
// its own.
exports.hookWorkers = (script) => {
  const threads = require("node:worker_threads");
  const withHook = (options) => {
    if (Array.isArray(options?.execArgv)) {
      return { ...options, execArgv: ["--require", script, ...options.execArgv] };
    }
    if (typeof options?.env !== "object" || options.env === null) return options;
    const users = options.env.NODE_OPTIONS;
    const NODE_OPTIONS = `--require ${script}${users === undefined ? "" : ` ${users}`}`;
    return { ...options, env: { ...options.env, NODE_OPTIONS } };
  };
  threads.Worker = new Proxy(threads.Worker, {
    construct: (Worker, [file, options], target) =>
      Reflect.construct(Worker, [file, withHook(options)], target),
  });
  threads.Worker.prototype.constructor = threads.Worker;
};

// `install` is compiled inside each context, so that its code finds no object of the outer realm.
exports.hookContexts = (install, parts) => {
  const vm = require("node:vm");
  const { createContext, isContext, Script } = vm;
  const { runInContext } = Script.prototype;
  const entered = new WeakSet();
  let script;
  const enter = (context) => {
    if (Object(context) !== context || entered.has(context) || !isContext(context)) return context;
    entered.add(context);
    // A Math that the program gave the context, or has changed there, is its own choice.
    script ??= new Script(`/\\[native code]/.test(globalThis.Math?.random) ? (${install}) : null`);
    hook.attempt(() => runInContext.call(script, context)?.(...parts), hook.addon.reportGap);
    return context;
  };
  vm.createContext = (...options) => enter(createContext(...options));
  // The contexts that Node makes for runInNewContext go past the above.
  Script.prototype.runInContext = function (context, options) {
    return runInContext.call(this, enter(context), options);
  };
};
