// E2B's JavaScript SDK on a volume, with and without a sandbox.
const assert = require("node:assert/strict");
const { Sandbox, Volume, VolumePathNotFoundError } = require("e2b");

async function main() {
  assert.equal(process.env.E2B_VOLUME_API_URL, process.env.E2B_API_URL);
  const volume = await Volume.create("data");
  assert.deepEqual(await Volume.list(), [{ volumeId: volume.volumeId, name: "data" }]);
  const name = "/set/a b+c%20é";
  await volume.makeDir("/set");
  const written = await volume.writeFile(name, new Blob(["in ", "pieces"]).stream());
  assert.deepEqual([written.path, written.type, written.size], [name, "file", 9]);
  assert.ok(Math.abs(written.mtime - Date.now()) < 600_000);
  await volume.writeFile("/empty", "");
  assert.equal(await volume.readFile("/empty"), "");
  assert.equal((await volume.updateMetadata("/empty", { mode: 0o600 })).mode, 0o600);
  await assert.rejects(volume.readFile("/missing"), VolumePathNotFoundError);

  const sandbox = await Sandbox.create({ volumeMounts: { "/data": volume } });
  await sandbox.commands.run("cat /data/set/a* >/data/result; ln -s result /data/link");
  await sandbox.kill();

  const again = await Volume.connect(volume.volumeId);
  assert.equal(await again.readFile("/link"), "in pieces");
  await again.remove("/set");
  const entries = (await again.list("/")).map((entry) => [entry.name, entry.target]);
  assert.deepEqual(entries, [["empty", undefined], ["link", "result"], ["result", undefined]]);
  assert.equal(await Volume.destroy(volume.volumeId), true);
  console.log("done");
}

main();
