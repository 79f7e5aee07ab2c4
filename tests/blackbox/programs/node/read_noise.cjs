// Gives the hook's reader of JavaScript seeded noise: damaged programs, and a call anywhere in
// them. It must not throw or hang, and comments must not change what it finds.
"use strict";

const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");

const [seed, rounds] = process.argv.slice(2).map(Number);
const PIECES = [..."`'\"/*({[]})\\\n\r\0=$;,.!", "${", "/*", "//", "=>", "if (", "yield ", "this."];
const SHAPES = readFileSync(`${__dirname}/shapes.txt`, "utf8").split(/\n== .*\n/).slice(1);

let text;
const parts = {};
const hook = { addon: { read: () => text }, load: (name) => parts[name] };
for (const name of ["sites", "flow"]) {
  const file = `${__dirname}/../../../../guest/runtimes/node/node-${name}.js`;
  new Function("exports", "hook", readFileSync(file, "utf8"))((parts[name] = {}), hook);
}

let state = seed;
const below = (limit) => (state = (state * 48271) % 0x7fffffff) % limit;
const oneOf = (list) => list[below(list.length)];

let files = 0;
function flowsOf(before, after, name) {
  text = before + after;
  const lines = before.split(/\r\n|[\r\n]/);
  const file = `/${files++}.js`;
  const [site] = parts.sites.sitesOf([
    {
      getFileName: () => file,
      getFunctionName: () => name,
      getPosition: () => before.length,
      getLineNumber: () => lines.length,
      getColumnNumber: () => lines.at(-1).length + 1,
      getEnclosingLineNumber: () => 1,
      getEnclosingColumnNumber: () => 1,
    },
  ]);
  return [parts.flow.flowOfResult(site), parts.flow.flowOfFill(site)];
}

function flowsAtAnyCall(code, change = (part) => part) {
  const calls = [...code.matchAll(/\w*\(/g)];
  const at = calls.length > 0 ? oneOf(calls).index : 0;
  const [before, after, name] = [code.slice(0, at), code.slice(at), oneOf(["f", null])];
  return [flowsOf(before, after, name), flowsOf(change(before), change(after), name)];
}

let read = 0;
for (let round = 0; round < rounds; round++) {
  let code = oneOf(SHAPES).slice(below(2) * below(80));
  for (let i = below(8); i > 0; i--) {
    const at = below(code.length + 1);
    const noise = oneOf(PIECES).repeat(below(30) === 0 ? below(300) : 1);
    code = code.slice(0, at) + noise + code.slice(at + below(4));
  }
  if (flowsAtAnyCall(code)[0][0]) read++;
  const comment = (part) => part.replaceAll("\n", " /* kept = f(`) { */ // don't return }\n");
  assert.deepEqual(...flowsAtAnyCall(oneOf(SHAPES), comment));
}
console.log(read);
