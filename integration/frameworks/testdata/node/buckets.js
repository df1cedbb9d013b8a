// Uses @nats-io/kv and @nats-io/obj. Usage: buckets.js HOST:PORT

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { Kvm } from "@nats-io/kv";
import { Objm } from "@nats-io/obj";
import { connect } from "@nats-io/transport-node";

const nc = await connect({ servers: process.argv[2] });
const kvm = new Kvm(nc);
const describe = (entry) => `${entry.revision} ${entry.operation} ${entry.key} ${entry.string()}`.trim();

async function all(iterator, map = (item) => item) {
  const items = [];
  for await (const item of await iterator) items.push(map(item));
  return items;
}

// watch returns a function that waits for the watcher's next entry.
async function watch(kv, options) {
  const entries = (await kv.watch(options))[Symbol.asyncIterator]();
  return async () => describe((await entries.next()).value);
}

async function revisions() {
  const kv = await kvm.create("settings", { history: 2 });
  assert.equal(await kv.get("ui.color"), null);
  assert.deepEqual(await all(kv.keys()), []);
  assert.equal(await kv.create("ui.color", "red"), 1);
  await assert.rejects(kv.create("ui.color", "pink"), /wrong last sequence: 1/);
  assert.equal(await kv.put("db.host", "a"), 2);
  assert.equal(await kv.update("ui.color", "green", 1), 3);
  await assert.rejects(kv.update("ui.color", "pink", 1), /wrong last sequence: 3/);
  assert.equal(await kv.put("ui.color", "blue"), 4);

  assert.equal(describe(await kv.get("ui.color")), "4 PUT ui.color blue");
  assert.equal(describe(await kv.get("ui.color", { revision: 3 })), "3 PUT ui.color green");
  assert.equal(await kv.get("ui.color", { revision: 1 }), null);
  assert.deepEqual(await all(kv.history({ key: "ui.color" }), describe), ["3 PUT ui.color green", "4 PUT ui.color blue"]);
  assert.deepEqual(await all(kv.keys()), ["db.host", "ui.color"]);
  assert.deepEqual(await all(kv.keys("db.*")), ["db.host"]);

  const next = await watch(await kvm.open("settings"), { key: "ui.>" });
  assert.equal(await next(), "4 PUT ui.color blue");
  await kv.put("db.host", "b");
  await kv.delete("ui.color");
  assert.equal(await next(), "6 DEL ui.color");
  assert.deepEqual(await all(kv.keys()), ["db.host"]);
  assert.equal(await kv.create("ui.color", "black"), 7);
  await kv.purge("ui.color");
  assert.deepEqual(await all(kv.history({ key: "ui.color" }), describe), ["8 PURGE ui.color"]);

  const { values, history } = await kv.status();
  assert.deepEqual({ values, history }, { values: 3, history: 2 });
  assert.deepEqual(await all(kvm.list(), (status) => status.bucket), ["settings"]);
  assert.equal(await kv.destroy(), true);
}

async function counter() {
  const kv = await kvm.create("counters");
  await kv.put("n", "0");
  async function increment() {
    const entry = await kv.get("n");
    await kv.update("n", String(entry.json() + 1), entry.revision).catch((error) => {
      assert.match(error.message, /wrong last sequence/);
      return increment();
    });
  }
  await Promise.all(Array.from({ length: 10 }, increment));
  assert.equal(describe(await kv.get("n")), "11 PUT n 10");
}

async function lease() {
  const kv = await kvm.create("leases", { markerTTL: 60_000 });
  const next = await watch(kv);
  await kv.create("leader", "ann", "1s");
  assert.equal(await next(), "1 PUT leader ann");
  assert.equal(await next(), "2 PURGE leader");
  assert.equal(await kv.create("leader", "bob"), 3);
}

async function objects() {
  const store = await new Objm(nc).create("files");
  const [draft, final] = [randomBytes(300_000), randomBytes(3_000_000)];
  await store.putBlob({ name: "report" }, draft);
  await store.putBlob({ name: "report" }, final);
  assert.ok(final.equals(await store.getBlob("report")));
  assert.deepEqual((await store.list()).map((info) => [info.name, info.size]), [["report", final.length]]);
  await store.delete("report");
  assert.equal(await store.getBlob("report"), null);
  assert.equal((await store.status()).streamInfo.state.messages, 1);
}

await revisions();
await counter();
await objects();
await lease();
await nc.close();
console.log("ok");
