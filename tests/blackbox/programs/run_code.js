// Uses E2B's code-interpreter package, and prints what it got as JSON.
"use strict";

const { Sandbox } = require("@e2b/code-interpreter");

const failureOf = (promise) => promise.then(() => null, String);

async function main() {
  const sandbox = await Sandbox.create({ envs: { WHO: "node" } });
  try {
    const streamed = [];
    await sandbox.runCode("import os; x = 6; print('é' * 100_000)", {
      onStdout: (output) => streamed.push(output.line),
    });
    const envs = { CALL: "one" };
    const plot = await sandbox.runCode("import matplotlib.pyplot as p; p.plot([1, 2]); p.show()");
    const report = {
      streamed: streamed.join(""),
      variables: (await sandbox.runCode("os.getenv('WHO') + os.getenv('CALL')", { envs })).text,
      png: plot.results[0].png,
      error: (await sandbox.runCode("{}['key']")).error,
      timeout: await failureOf(sandbox.runCode("while True: pass", { timeoutMs: 1000 })),
      state: (await sandbox.runCode("x * 7")).text,
      language: await failureOf(sandbox.runCode("1", { language: "r" })),
      contexts: await sandbox.listCodeContexts(),
    };
    await sandbox.removeCodeContext("default");
    report.removed = await failureOf(sandbox.restartCodeContext("default"));
    return report;
  } finally {
    await sandbox.kill();
  }
}

// After a refusal, a timer of the package would keep Node alive for a minute.
main().then((report) => process.stdout.write(JSON.stringify(report), () => process.exit()));
