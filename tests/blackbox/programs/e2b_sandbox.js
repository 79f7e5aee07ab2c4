// Works in the sandbox that its argument names, with E2B's SDK. Prints each part that has passed.
"use strict";

const assert = require("node:assert/strict");
const { randomBytes } = require("node:crypto");
const e2b = require("e2b");

async function commands(sandbox) {
  const done = await sandbox.commands.run("echo $WORD $PWD; whoami >&2", {
    envs: { WORD: "é" },
    cwd: "/tmp",
    user: "root",
  });
  assert.deepEqual([done.stdout, done.stderr], ["é /tmp\n", "root\n"]);
  await assert.rejects(sandbox.commands.run("exit 3"), { exitCode: 3 });
  await assert.rejects(sandbox.commands.run("sleep 100", { timeoutMs: 500 }), e2b.TimeoutError);

  const cat = await sandbox.commands.run("cat", { background: true, stdin: true });
  await cat.disconnect();
  assert.ok((await sandbox.commands.list()).some((listed) => listed.pid === cat.pid));
  const again = await sandbox.commands.connect(cat.pid);
  await again.sendStdin("hello");
  await again.closeStdin();
  assert.equal((await again.wait()).stdout, "hello");
  assert.equal(await sandbox.commands.kill(cat.pid), false);
}

async function terminals(sandbox) {
  let shown = "";
  const onData = (data) => (shown += Buffer.from(data));
  const terminal = await sandbox.pty.create({ cols: 80, rows: 24, onData });
  await sandbox.pty.resize(terminal.pid, { cols: 99, rows: 33 });
  await sandbox.pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(shown, /33 99/);
}

async function files(sandbox) {
  const large = randomBytes(600_000);
  for (const how of [{}, { useOctetStream: true }, { gzip: true }]) {
    await sandbox.files.write("js/large", new Blob([large]), how);
    assert.ok(large.equals(await sandbox.files.read("js/large", { format: "bytes", ...how })));
  }
  const names = ["js/%22encoded", "js/sub/é"];
  await sandbox.files.write(names.map((path) => ({ path, data: path })));
  for (const name of names) assert.equal(await sandbox.files.read(name), name);
  const listed = await sandbox.files.list("js", { depth: 2 });
  assert.deepEqual(
    listed.map((entry) => `${entry.type} ${entry.name}`),
    ["file %22encoded", "file large", "dir sub", "file é"],
  );
  assert.equal((await sandbox.files.rename("js/large", "js/moved")).size, large.length);
  await assert.rejects(sandbox.files.read("js/large"), e2b.FileNotFoundError);
  const signed = await sandbox.downloadUrl(names[1], { useSignatureExpiration: 600 });
  assert.equal(await (await fetch(signed)).text(), names[1]);
}

async function watches(sandbox) {
  let note;
  const first = new Promise((resolve) => (note = resolve));
  const watch = await sandbox.files.watchDir("js", note, { recursive: true });
  await sandbox.files.remove("js/sub/é");
  const event = await first;
  assert.deepEqual([event.type, event.name], ["remove", "sub/é"]);
  await watch.stop();
}

// What is under way when its sandbox is killed must fail, and not seem to have ended.
async function cuts(sandbox) {
  const [child] = await sandbox.fork();
  await child.commands.run("truncate -s 1G endless");
  const sleeper = await child.commands.run("sleep 1000", { background: true });
  const download = await child.files.read("endless", { format: "stream" });
  await child.kill();
  await assert.rejects(sleeper.wait(), e2b.TimeoutError);
  await assert.rejects(download.pipeTo(new WritableStream()));
}

async function main() {
  const sandbox = await e2b.Sandbox.connect(process.argv[2]);
  for (const part of [commands, terminals, files, watches, cuts]) {
    await part(sandbox);
    console.log(part.name);
  }
}

main();
