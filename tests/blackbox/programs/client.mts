// The TypeScript client's tests, which test_clients.py compiles and runs. No daemon runs yet.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createReadStream, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { after, test } from "node:test";
import { inspect } from "node:util";

import * as unclone from "unclone";

const { Unclone } = unclone;
const { DOOMED = "", DRIVER = "", PROXY = "", RECIPE = "", UNCLONE_HOME = "" } = process.env;
const { HOG = "", REVERSER = "" } = process.env;
const TOKEN = "t0ken-5f2c9a71d3e8b640";

const client = new Unclone();
const sandbox = await client.sandboxes.create({ name: "node", publicPort: 80, secrets: { token: TOKEN } });
const listener = `http://127.0.0.1:${new URL(sandbox.url).port}`;
const apiKey = execFileSync("unclone", ["key", "create"]).toString().trim();
after(() => sandbox.remove());

/** Requires that the client makes just these requests meanwhile. */
async function injecting<T>(faults: string, expected: string[], job: () => Promise<T>) {
  await fetch(`${PROXY}/plan/${faults}`);
  const outcome = await job();
  assert.deepEqual(await (await fetch(`${PROXY}/plan/`)).json(), expected);
  return outcome;
}

test("a volume's files need no sandbox", async () => {
  const { id } = await client.volumes.create("data", { size_mib: 8 });
  assert.equal((await client.volumes.setSize("data", 16)).size_mib, 16);
  assert.deepEqual(await client.volumes.list(), [await client.volumes.get("data")]);
  await client.volumes.files("data").write("a/b", id);
  assert.equal(await client.volumes.files("data").readText("/a/b"), id);
  await client.volumes.remove("data");
  await assert.rejects(client.volumes.get("data"), unclone.NotFoundError);
});

test("a credential is set, granted and revoked", async () => {
  const made = await client.credentials.set("ts", "some-long-value", { hosts: ["api.test"] });
  assert.deepEqual(await client.credentials.list(), [made]);
  assert.deepEqual(await client.credentials.get("ts"), made);
  await sandbox.grant("ts", { budget: 5 });
  assert.equal((await sandbox.credentials())[0]?.budget, 5);
  await sandbox.revoke("ts");
  assert.equal((await sandbox.credentials())[0]?.granted, false);
  await client.credentials.remove("ts");
});

test("a created sandbox has its ID and public URL", async () => {
  assert.equal(new URL(sandbox.url).hostname, `80-${sandbox.id.replace("_", "-")}.localhost`);
  const [port] = await sandbox.ports.list();
  assert.deepEqual([port.url, port.public], [sandbox.url, true]);
  assert.equal((await sandbox.ports.set(80)).public, false);
  const terms = async () => (await sandbox.ports.login(80)).url.split(".").at(-2);
  const before = await terms();
  await sandbox.ports.logout(80);
  assert.notEqual(await terms(), before);
  // @ts-expect-error The generated types know the modes.
  await assert.rejects(sandbox.fork({ identity: "same" }), unclone.InvalidRequestError);
});

test("a name finds a sandbox, and a lack of memory is told", async () => {
  const found = await client.sandboxes.get("node");
  assert.deepEqual([found.id, found.name], [sandbox.id, "node"]);
  assert.deepEqual(await found.stats({ last: 1 }), []);
  await assert.rejects(found.exec(HOG, { check: true }), /ran out of memory/);
});

test("a tunnel carries bytes, and ends one way at a time", async () => {
  const server = await sandbox.start(["python3", "-Sc", REVERSER]);
  for await (const piece of server.output()) if (piece.type === "stdout") break;
  const data = randomBytes(200_000);
  const tunnel = await sandbox.ports.connect(7000);
  assert.deepEqual(await buffer(tunnel.end(data)), Buffer.from(data).reverse());
  await server.signal();
  await assert.rejects(sandbox.ports.connect(7001), unclone.GuestFailedError);
});

test("the owner makes keys and logins, which are not printed", async () => {
  const { url } = await client.daemon.listener();
  const made = await client.keys.create({ tenant: "eve" });
  const link = await new Unclone({ url, apiKey: made.key }).logins.create();
  const code = link.url.split("#login=")[1];
  const login = await new Unclone({ url }).logins.redeem(code);
  for (const hidden of [made.key, code, login.token]) {
    assert.ok(!inspect([made, link, login]).includes(hidden));
  }
  const browser = new Unclone({ url, apiKey: login.token });
  assert.equal((await browser.daemon.capacity()).tenant, "eve");
  await client.keys.remove(made.id);
  await assert.rejects(browser.daemon.capacity(), unclone.UnauthenticatedError);
  await assert.rejects(client.daemon.audit({ template: "missing" }), unclone.NotFoundError);
});

test("commands stream their output, take input and can be left", async () => {
  const heard: string[] = [];
  const onStdout = (text: string) => {
    if (heard.push(text) === 1) void sandbox.filesystem.write("/tmp/heard", "");
  };
  const script = "printf 'a\\303'; until [ -e /tmp/heard ]; do sleep .1; done; printf '\\251'";
  const result = await sandbox.exec(`${script}; echo $A >&2; exit 3`, { onStdout, env: { A: "b" } });
  assert.deepEqual(heard, ["a", "é"]);
  assert.deepEqual([result.status, result.stdout, result.stderr], [3, "aé", "b\n"]);
  const short = await sandbox.exec(["echo", "a b", "$c"], { maxOutput: 5 });
  assert.deepEqual([result.truncated, short.stdout, short.truncated], [false, "a b $", true]);

  const cat = await sandbox.start("cat", { stdin: true });
  await cat.write("z", { close: true });
  assert.equal((await cat.wait()).stdout, "z");
  const stop = new AbortController();
  const left = sandbox.exec("echo; sleep 600", { signal: stop.signal, onStdout: () => stop.abort() });
  await assert.rejects(left, { name: "AbortError" });
  const [sleeper] = (await sandbox.processes()).filter(({ info }) => !info.exit);
  await sleeper.signal("KILL");
  await assert.rejects(sleeper.wait({ check: true }), (error) => {
    return error instanceof unclone.ExitError && error.result.signal === 9;
  });
});

test("files", async () => {
  const [files, data, name] = [sandbox.filesystem, randomBytes(200_000), "/srv/a b/é&?#+%.bin"];
  await files.write(name, Readable.from([data.subarray(0, 9), data.subarray(9)]), { mode: 0o600 });
  assert.deepEqual(await files.read(name), data);
  assert.deepEqual(await buffer(files.download(name, { offset: 5 })), data.subarray(5));
  await assert.rejects(files.read(name, { maxBytes: 10 }), unclone.TooLargeError);
  await assert.rejects(files.read(name, { user: "user" }), unclone.ForbiddenError);
  async function* failing() {
    yield data;
    throw new RangeError();
  }
  await assert.rejects(files.write(name, failing()), RangeError);
  await assert.rejects(files.write(name, Readable.from([data, 5])), unclone.InvalidRequestError);
  async function* download() {
    yield data.subarray(0, 9);
    throw new unclone.UnreachableError();
  }
  await assert.rejects(files.write(name, download()), unclone.ConnectionLostError);
  assert.equal((await files.stat(name)).size, data.length);

  await files.mkdir("/srv/many");
  for await (const change of files.watch("/srv/many")) {
    if (change.type === "created") break;
    await files.link("/srv/many/a", "/etc");
  }
  await files.move("/srv/many/a", "/srv/many/link");
  await sandbox.exec("cd /srv/many; touch $(seq 1000)", { check: true });
  const listed = await files.list("/srv/many");
  assert.deepEqual([listed.length, listed[1000].target], [1001, "/etc"]);
  await files.remove("/srv/many", { recursive: true });
  await assert.rejects(files.stat("/srv/many"), { name: "NotFoundError", status: 404 });
});

test("a stream that fails before there is a connection fails only its upload", async () => {
  const { filesystem } = await new Unclone({ url: PROXY }).sandboxes.get(sandbox.id);
  const broken = new Readable();
  const uploads = [broken, createReadStream("missing")].map((x) => filesystem.write("/tmp/no", x));
  broken.destroy(Object.assign(new Error(), { code: "ENOENT" }));
  await Promise.all(uploads.map((upload) => assert.rejects(upload, { code: "ENOENT" })));
  await assert.rejects(filesystem.stat("/tmp/no"), unclone.NotFoundError);
});

test("a handle leaves alone the command that got its ID after a rollback", async () => {
  const kept = await sandbox.start("cat", { stdin: true });
  const mark = await sandbox.checkpoint();
  const undone = await sandbox.start("cat", { terminal: {} });
  const [seenElsewhere] = (await (await client.sandboxes.get(sandbox.id)).processes()).slice(-1);
  for (const [old, command] of [[undone, "cat"], [seenElsewhere, "cat -"]] as const) {
    await sandbox.rollback(mark);
    const other = await sandbox.start(command, { terminal: {} });
    assert.equal(other.id, old.id);
    const acts = [old.signal(), old.write("x"), old.resize(1, 1), old.wait()];
    await Promise.all(acts.map((act) => assert.rejects(act, unclone.NotFoundError)));
    await other.write("\x04");
    assert.equal((await other.wait()).status, 0);
  }
  await kept.write("on", { close: true });
  assert.equal((await kept.wait()).stdout, "on");
  await client.snapshots.remove(mark);
});

test("checkpoints, policies, parks and secrets", async () => {
  await sandbox.setSecret("new", { generate: 16 });
  await assert.rejects(sandbox.withdrawSecret(".."), unclone.InvalidRequestError);
  const mark = await sandbox.checkpoint();
  await assert.rejects(client.sandboxes.create({ snapshot: mark }), unclone.PolicyRefusedError);
  assert.equal((await client.snapshots.setLimits(mark, { max_live: 2 })).policy.max_live, 2);
  await sandbox.filesystem.write("/tmp/later", "");
  assert.deepEqual((await sandbox.diff(mark, { path: "/tmp/later" })).items, [
    { change: "added", path: "/tmp/later", type: "file", size: 0 },
  ]);
  await sandbox.rollback(mark);
  await sandbox.park();
  assert.equal(sandbox.info.state, "parked");
  await assert.rejects(sandbox.exec("true"), unclone.ConflictError);
  await sandbox.resume({ secrets: { third: "3" } });
  await sandbox.withdrawSecret("new");
  assert.deepEqual((await sandbox.refresh()).secrets.sort(), ["third", "token"]);
  await assert.rejects(sandbox.filesystem.stat("/tmp/later"), unclone.NotFoundError);
  assert.deepEqual((await client.snapshots.get(mark)).descendants, [sandbox.id]);
  await client.snapshots.remove(mark);
});

test("the daemon's warnings are shown", async () => {
  const [child] = await sandbox.fork();
  await child.exec(`perl -e 'open U, "/dev/urandom"; read U, $key, 8; fork or sleep' >&- 2>&-`);
  const heard = once(process, "warning");
  const [grandchild] = await child.fork();
  const [warning] = (await heard) as Error[];
  assert.equal(warning.name, "UncloneWarning");
  assert.match(warning.message, /^perl \(PID \d+\) is not covered/);
  await Promise.all([child.remove(), grandchild.remove()]);
});

test("null is no limit, and NaN is a mistake", async () => {
  const mark = await sandbox.checkpoint({ max_live: null, max_restores: Infinity });
  assert.deepEqual(mark.policy, { max_live: null, max_restores: null, copyable: true });
  await assert.rejects(sandbox.checkpoint({ max_live: NaN }), /max_live cannot be NaN/);
  assert.equal((await sandbox.exec("echo hi | tee /tmp/hi", { maxOutput: null })).stdout, "hi\n");
  assert.equal((await sandbox.filesystem.read("/tmp/hi", { maxBytes: null })).toString(), "hi\n");
  assert.ok((await client.snapshots.verifyAll()).some(({ id, ok }) => id === mark.id && ok));
  await client.snapshots.remove(mark);
});

test("templates, events, scans and audits", async () => {
  assert.equal((await client.templates.list())[0].name, "base");
  await assert.rejects(client.templates.build('name = "x"\ncolour = 1'), /colour/);
  const events: unclone.Event[] = await Readable.from(client.events({ follow: false })).toArray();
  assert.ok(events.some((event) => event.sandbox === sandbox.id));
  writeFileSync("-memory", `KEY=${apiKey}\n`);
  const { clean, findings } = await client.scan("-memory");
  assert.deepEqual([clean, findings[0].kind], [false, "unclone-key"]);
  assert.ok((await client.scan("-memory", { allow: [findings[0].id] })).clean);
  await assert.rejects(client.audit({ clones: 1 }), /--clones/);
  await assert.rejects(client.audit({ driver: DRIVER, driverTimeoutSeconds: 0 }), /must be above/);
  const report = await new Unclone({ url: PROXY }).audit({ driver: DRIVER, clones: 2 });
  assert.deepEqual(report.modes.driver.probes.boot_id, { distinct: 1, verdict: "shared" });
  assert.deepEqual([report.clones, report.left_behind], [2, []]);

  let log = "";
  const onLog = (text: string) => void (log += text);
  const built = await client.templates.build(RECIPE, { tar: readFileSync("sent.tar"), onLog });
  assert.deepEqual([built.name, built.memory_mib, built.healthy], ["sent", 128, true]);
  assert.match(log, /baking sent/);
  await client.templates.remove("sent");
});

test("only what is safe to repeat is repeated", async () => {
  const lost = (job: Promise<unknown>) => assert.rejects(job, unclone.ConnectionLostError);
  const thrice = (request: string) => [request, request, request];
  const { sandboxes } = new Unclone({ url: PROXY, retries: 2 });
  const { id, filesystem } = sandbox;
  const box = await injecting("lose,gateway", thrice(`GET ${id}`), () => sandboxes.get(id));
  await injecting("lose,lose,lose", thrice("GET logs"), () => lost(box.logs()));
  await injecting("cut", ["GET files", "GET files"], async () => {
    assert.deepEqual(await box.filesystem.read("/bin/cat"), await filesystem.read("/bin/cat"));
  });

  const once = { labels: { use: "once" } };
  const made = await injecting("lose,gateway", thrice("POST sandboxes"), () => sandboxes.create(once));
  assert.equal((await sandboxes.list(once)).length, 1);
  await injecting("lose", ["POST fork"], () => lost(made.fork()));
  const both = await sandboxes.list(once);
  assert.equal((await Promise.all(both.map((one) => one.remove()))).length, 2);

  const note = (word: string) => box.exec(`echo ${word} >>/tmp/ran`);
  await injecting("lose", ["POST exec"], () => lost(note("lose")));
  await injecting("gateway", ["POST exec"], () => lost(note("gateway")));
  const start = Date.now();
  await injecting("busy", ["POST exec", "POST exec"], () => note("busy"));
  assert.ok(Date.now() - start >= 1000);
  await injecting("full", ["POST exec"], () => assert.rejects(note("full"), { retryAfter: 3600 }));
  const script = "echo cut | tee -a /tmp/ran; until [ -e /tmp/go ]; do sleep .1; done; echo rest";
  const onStdout = (text: string) => void (text === "cut\n" && filesystem.write("/tmp/go", ""));
  await injecting("cut", ["POST exec", "GET output"], async () => {
    assert.equal((await box.exec(script, { onStdout })).stdout, "cut\nrest\n");
  });
  assert.equal(await filesystem.readText("/tmp/ran"), "lose\ngateway\nbusy\ncut\n");

  const busy = (job: Promise<unknown>) => assert.rejects(job, unclone.BusyError);
  const cat = await box.start("cat", { stdin: true });
  const checked = ["GET processes", "POST stdin"];
  await injecting(",busy", checked, () => busy(cat.write("a part may have arrived")));
  const spent = Readable.from([Buffer.from("this cannot be read twice")]);
  await injecting("busy", ["PUT files"], () => busy(box.filesystem.write("/tmp/spent", spent)));
});

test("a create that may have happened says so, and gives its key", async () => {
  const [one, other] = DOOMED.split(" ");
  const labels = { use: "lost" };
  for (const [url, faults] of [[one, "lose+quit"], [PROXY, "lose,full"], [other, "+quit"]]) {
    await fetch(`${url}/plan/${faults}`);
    const { sandboxes } = new Unclone({ url, retries: 1 });
    const error = await sandboxes.create({ labels, publicPort: 80 }).catch((e: unknown) => e);
    assert.ok(error instanceof unclone.ConnectionLostError);
    const [made] = await client.sandboxes.list({ labels });
    await using again = await client.sandboxes.create({ labels, idempotencyKey: error.idempotencyKey });
    assert.equal(again.id, made.id);
  }
});

test("a silent command outlasts any gateway that lets it attach", async () => {
  const box = await new Unclone({ url: PROXY, retries: 1 }).sandboxes.get(sandbox.id);
  const sleeper = await box.start("sleep 600");
  // The second break would be the last, if the first still counted.
  await injecting("drop,idle,drop", ["GET output", "GET output", "GET output"], () =>
    assert.rejects(sleeper.wait(), unclone.ConnectionLostError),
  );
  await sleeper.signal("KILL");
});

test("a stream has TCP keepalive, which bears a short outage", async () => {
  using far = new Unclone({ url: listener, apiKey });
  const events = far.events();
  await events.next();
  const port = Number(new URL(listener).port).toString(16).toUpperCase().padStart(4, "0");
  const row = new RegExp(`:${port} 01 \\S+ 02:(\\w+)`);
  const ticks = row.exec(readFileSync("/proc/net/tcp", "utf8"))?.[1] ?? "0";
  assert.ok(parseInt(ticks, 16) > 100);
  await events.return();
});

test("bad settings, arguments and answers throw the client's own errors", async () => {
  process.env.UNCLONE_CA_CERT = "missing";
  for (const options of [{ url: "h:80a" }, { url: "https://127.0.0.1" }, { timeoutSeconds: NaN }]) {
    assert.throws(() => new Unclone(options), unclone.InvalidRequestError);
  }
  delete process.env.UNCLONE_CA_CERT;
  for (const failure of [
    () => client.sandboxes.get("\ud800"),
    () => client.sandboxes.create({ idempotencyKey: "a\nb" }),
    () => client.scan("\0"),
    () => sandbox.setTtl(1n as never),
    () => sandbox.filesystem.write("/tmp/never", new ArrayBuffer(1) as never),
  ]) {
    await assert.rejects(failure, unclone.InvalidRequestError);
  }
  const homeless = new Unclone({ home: `client.mjs/${"deep".repeat(30)}`, retries: 0 });
  await assert.rejects(homeless.templates.list(), unclone.UnreachableError);
  const far = new Unclone({ url: PROXY, timeoutSeconds: Infinity });
  await injecting("foreign", ["GET templates"], () => assert.rejects(far.templates.list(), /a list/));
});

test("no secret or key is in what is printed", async () => {
  const tenant = new Unclone({ url: listener, apiKey });
  const box = await tenant.sandboxes.get(sandbox.id);
  const link = await box.ports.login(80);
  const shown: unknown[] = [tenant, box, link];
  await fetch(`${PROXY}/plan/lose`);
  for (const failure of [
    () => box.exec("cat /run/secrets/token >&2; false", { check: true }),
    () => box.setSecret("bad name", TOKEN),
    () => new Unclone({ url: PROXY, apiKey, retries: 0 }).sandboxes.list(),
    () => new Unclone({ url: listener, apiKey: `${apiKey}x` }).sandboxes.list(),
    async () => new Unclone({ url: listener, apiKey: `${apiKey}\nX: y` }),
    async () => new Unclone({ url: `http://me:${apiKey}@127.0.0.1` }),
  ]) {
    await assert.rejects(failure, (e) => shown.push(e) > 0 && e instanceof unclone.UncloneError);
  }
  const text = inspect(shown, { depth: null }) + JSON.stringify(shown);
  assert.ok(text.includes(box.id));
  for (const hidden of [TOKEN, apiKey, box.info.access_token ?? "", link.url]) {
    assert.ok(!text.includes(hidden));
  }
});

test("the daemon is found as the command line finds it", async () => {
  const find = (changes: Record<string, string>) => {
    Object.assign(process.env, changes);
    return new Unclone({ retries: 0 }).sandboxes.get(sandbox.id);
  };
  const [HOME, XDG_STATE_HOME] = [resolve("home"), resolve("deep".repeat(30))];
  const nothing = { PATH: HOME, HOME, UNCLONE_HOME: "", XDG_STATE_HOME: "" };
  await assert.rejects(find(nothing), { name: "UnreachableError", message: /unclone serve/ });
  for (const folder of [`${HOME}/.local/state`, XDG_STATE_HOME]) {
    mkdirSync(folder, { recursive: true });
    symlinkSync(UNCLONE_HOME, `${folder}/unclone`);
  }
  await find({});
  await find({ XDG_STATE_HOME, HOME: resolve("nowhere") });
  await assert.rejects(find({ UNCLONE_URL: listener }), unclone.UnauthenticatedError);
  await find({ UNCLONE_API_KEY: `${apiKey}\n` });
  await assert.rejects(new Unclone().scan("base"), unclone.ProgramError);
});
