"use strict";

// A sandbox's life through E2B's JavaScript SDK. It prints "done" if all was as it should be.
const assert = require("node:assert/strict");
const e2b = require("e2b");

const { Sandbox } = e2b;

async function all(pages) {
  const items = [];
  while (pages.hasNext) items.push(...(await pages.nextItems()));
  return items;
}

async function main() {
  const metadata = { "from js": "a&b=c +%41/é" };
  const startedAfter = new Date();
  const box = await Sandbox.create({
    metadata,
    timeoutMs: 600_000,
    envs: { COLOUR: "red" },
    allowInternetAccess: false,
    network: { allowPublicTraffic: false },
    lifecycle: { onTimeout: "pause", autoResume: true },
  });
  assert.equal(box.getHost(80), `80-${box.sandboxId}.${process.env.E2B_DOMAIN}`);
  const info = await box.getInfo();
  assert.deepEqual(info.metadata, metadata);
  assert.deepEqual([info.lifecycle.onTimeout, info.lifecycle.autoResume], ["pause", true]);
  assert.equal(info.network.allowPublicTraffic, false);
  await box.setTimeout(900_000);
  assert.ok((await box.getInfo()).endAt > info.endAt);
  await box.updateNetwork({ allowOut: ["example.com"], denyOut: [e2b.ALL_TRAFFIC] });
  assert.deepEqual((await box.getInfo()).network.allowOut, ["example.com"]);

  const [child] = await box.fork();
  const query = { metadata, state: ["running", "paused"], startedAfter };
  const listed = await all(Sandbox.list({ query, limit: 1 }));
  assert.deepEqual(
    listed.map((one) => one.sandboxId),
    [child.sandboxId, box.sandboxId],
  );
  assert.equal(await child.kill(), true);

  let samples;
  while ((samples = await box.getMetrics({ start: startedAfter })).length === 0) {
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
  assert.ok(samples[0].memUsed > 0 && samples[0].memUsed < samples[0].memTotal);

  const snapshot = await box.createSnapshot({ name: "from-js" });
  assert.deepEqual(await all(box.listSnapshots()), [snapshot]);
  assert.equal(await Sandbox.deleteSnapshot("from-js"), true);
  assert.equal(await Sandbox.deleteSnapshot(snapshot.snapshotId), false);

  assert.deepEqual([await box.pause(), await box.pause()], [true, false]);
  assert.equal((await box.getInfo()).state, "paused");
  await Sandbox.connect(box.sandboxId);
  assert.equal((await box.getInfo()).state, "running");

  assert.deepEqual([await box.kill(), await box.kill()], [true, false]);
  await assert.rejects(Sandbox.connect(box.sandboxId), e2b.SandboxNotFoundError);
  await assert.rejects(Sandbox.create({ apiKey: "e2b_00" }), e2b.AuthenticationError);
  await assert.rejects(Sandbox.create({ mcp: { exa: {} } }), /no template 'mcp-gateway'/);
  console.log("done");
}

main();
