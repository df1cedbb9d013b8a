import assert from "node:assert/strict";
import test from "node:test";
import { connect } from "../../../adapters/websocket/js/weir.js";
import { client, direct, ids, numbered, refused, stopwatch, stored, times, until, url } from "./harness.js";

const holds = (weir, stream, count) => until(async () => (await stored(weir, stream)).length === count);

test("publishes whose replies are lost are stored once, in order", async (t) => {
  const { weir, wire } = await client(t);
  wire.deafen();
  const published = numbered(350).map((fields) => weir.publish("lost", fields));
  await holds(direct(t), "lost", 100); // no more than the broker remembers
  await wire.cut();
  await wire.restore();
  const answers = await Promise.all(published);
  assert.deepEqual(await stored(weir, "lost"), numbered(350).map((fields, n) => ({ id: answers[n], fields })));
});

test("so is one with the application's own producer", async (t) => {
  const { weir, wire } = await client(t);
  wire.deafen();
  const published = [{ producer: "till-1", key: "k" }, { producer: "till-1" }].map((options) => weir.publish("own", { n: 1 }, options));
  await holds(direct(t), "own", 2);
  await wire.cut();
  await wire.restore();
  assert.deepEqual(await Promise.all(published), ids(await stored(weir, "own")));
});

test("so is a delayed one", async (t) => {
  const { weir, wire } = await client(t);
  const other = direct(t);
  await other.publish("lost-delayed", { n: 0 });
  const delayed = async () => (await other.request("info", { stream: "lost-delayed" })).delayed;
  wire.deafen();
  const ticket = weir.publish("lost-delayed", { n: 1 }, { delay: "1h" });
  await until(delayed);
  await wire.cut();
  await wire.restore();
  assert.deepEqual(await other.request("cancel", { stream: "lost-delayed", tickets: [await ticket] }), { count: 1 });
  assert.equal(await delayed(), 0);
});

test("so is one that arrives long after its connection was given up", async (t) => {
  const { timeout, pass } = stopwatch(t);
  const { weir, wire } = await client(t, { timeout });
  const letThrough = wire.delay();
  const published = numbered(250).map((fields) => weir.publish("late", fields));
  pass(7);
  const answers = await Promise.all(published);
  await letThrough();
  assert.deepEqual(ids(await stored(weir, "late")), answers);
});

test("what cannot be repeated has an unknown outcome, and reads are repeated", async (t) => {
  const { weir, wire } = await client(t);
  wire.deafen();
  const outcomes = [
    refused(weir.publish("unknown", { n: 1 }, { id: "1-1" }), "unknown_outcome"),
    refused(weir.publishAll("unknown", numbered(2)), "unknown_outcome"),
  ];
  const page = weir.range("unknown");
  await holds(direct(t), "unknown", 3);
  await wire.cut();
  await Promise.all(outcomes);
  await wire.restore();
  assert.equal((await page).entries.length, 3);
});

test("a publish is not repeated once the broker may have forgotten its key", async (t) => {
  const { weir, wire } = await client(t);
  wire.deafen();
  const outcome = refused(weir.publish("forgotten", { n: 1 }), "unknown_outcome");
  await holds(direct(t), "forgotten", 1);
  await wire.cut();
  const unsent = weir.publish("forgotten", { n: 2 });
  const now = Date.now;
  t.mock.method(Date, "now", () => now() + 60_000);
  await outcome;
  await wire.restore();
  await unsent;
  assert.equal(wire.count("publish"), 2);
});

test("a frame over the broker's limit fails alone", async (t) => {
  const { weir } = await client(t);
  const before = weir.publish("large", { n: 1 });
  const large = refused(weir.publish("large", { n: "x".repeat(4 << 20) }), "too_large");
  const after = weir.publish("large", { n: 2 });
  await large;
  const answers = [await before, await after];
  assert.deepEqual(ids(await stored(weir, "large")), answers);
});

test("the queue is bounded by count and by size", async (t) => {
  const { weir, wire } = await client(t);
  await wire.cut();
  const queued = times(10_000, () => weir.range("empty"));
  await refused(weir.range("empty"), "queue_full");
  await wire.restore();
  await Promise.all(queued);

  await wire.cut();
  const fields = { n: "x".repeat(33 << 20) };
  const first = refused(weir.publish("empty", fields), "closed");
  await refused(weir.publish("empty", fields), "queue_full");
  await weir.close();
  await first;
});

test("a quiet connection is kept, and a dead one is not closed as clean", async (t) => {
  const reasons = [];
  const { timeout, pass } = stopwatch(t);
  const { weir, wire } = await client(t, { timeout, onDisconnect: (reason) => reasons.push(reason) });
  for (const probes of [1, 2]) {
    pass(6);
    await until(() => wire.received.length === probes);
  }
  assert.deepEqual(wire.closes, []);
  wire.deafen();
  const page = weir.range("empty");
  pass(7);
  await page;
  assert.deepEqual([reasons, wire.closes], [[`the broker was silent for ${timeout} ms`], [4000]]);
});

test("an upload that is moving is not silence", async (t) => {
  const { timeout, pass } = stopwatch(t);
  const { wire } = await client(t, { timeout });
  let unwritten = 20;
  t.mock.getter(WebSocket.prototype, "bufferedAmount", () => unwritten);
  for (; unwritten > 1; unwritten--) pass(1);
  assert.deepEqual(wire.closes, []);
  pass(7);
  assert.deepEqual(wire.closes, [4000]);
});

test("attempts back off with jitter up to the cap, and a silent one times out", async (t) => {
  const timers = [];
  t.mock.method(globalThis, "setTimeout", (run, ms) => timers.push({ run, ms }) && undefined);
  let attempts = 0;
  class Silent {
    constructor() {
      attempts++;
    }
    close() {}
  }
  const weir = connect(url, { WebSocket: Silent, timeout: 60_000 });
  const waits = [];
  while (attempts <= 2000) {
    const { run, ms } = timers.pop();
    if (ms !== 10_000) waits.push(ms); // the others count the silence
    run();
  }
  await weir.close();
  waits.forEach((ms, n) => {
    const most = Math.min(100 * 2 ** n, 5000);
    assert.ok(most / 2 <= ms && ms <= most, `wait ${n} is ${ms} ms`);
  });
  assert.ok(new Set(waits).size > 1000);
});

test("close waits for what was asked, and leaves with 1000", async (t) => {
  const { weir, wire } = await client(t);
  const published = numbered(250).map((fields) => weir.publish("closing", fields));
  const closed = weir.close();
  await refused(weir.publish("closing", { n: 0 }), "closed");
  await refused(weir.tail("closing"), "closed");
  await closed;
  assert.equal(wire.closes[0], 1000);
  assert.deepEqual(ids(await stored(direct(t), "closing")), await Promise.all(published));
});

test("close lets the first attempt to connect finish", async () => {
  const weir = connect(url);
  const id = weir.publish("brief", { n: 1 });
  await weir.close();
  assert.match(await id, /^\d+-0$/);
});

test("close while offline tells the sent from the unsent", async (t) => {
  const { weir, wire } = await client(t);
  wire.deafen();
  const sent = refused(weir.publish("offline", { n: 1 }), "unknown_outcome");
  await wire.cut();
  const unsent = [refused(weir.publish("offline", { n: 2 }), "closed"), refused(weir.tail("offline"), "closed")];
  await Promise.all([weir.close(), sent, ...unsent]);
});
