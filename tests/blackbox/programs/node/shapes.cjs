// Runs each program of shapes.txt from the folder given, and prints what the hook has registered
// for each of its runs.
"use strict";

const { registered } = require("./without_addon.cjs");
const { readFileSync, writeFileSync } = require("node:fs");

const NAMES = "{ randomBytes, randomFill, randomFillSync, randomUUID, webcrypto }";
const FORMS = {
  cjs: (code) => `const crypto = require("crypto"), ${NAMES} = crypto;
    const { promisify } = require("util"), EventEmitter = require("events");
    ${code}\nexports.run = () => next();`,
  mjs: (code) => `import crypto, ${NAMES} from "crypto";
    import { promisify } from "util"; import EventEmitter from "events";
    ${code}\nexport const run = () => next();`,
};

const turn = () => new Promise(setImmediate);

(async () => {
  const [folder, form, calls, only] = process.argv.slice(2);
  const found = {};
  const shapes = readFileSync(`${__dirname}/shapes.txt`, "utf8").split("\n== ").slice(1);
  for (const [index, shape] of shapes.entries()) {
    const [, name, code] = /^(.*)\n([^]*)/.exec(shape);
    if (!name.startsWith(only)) continue;
    const file = `${folder}/${index}.${form}`;
    writeFileSync(file, FORMS[form](code));
    // Loading a CommonJS module renews the allowance of traces, so no result depends on a clock.
    module.constructor._nodeModulePaths(folder);
    const before = registered();
    const { run } = await import(file);
    for (let i = 0; i < calls; i++) await turn().then(() => run());
    found[name] = registered().filter((text) => !before.includes(text));
  }
  console.log(JSON.stringify(found));
})();
