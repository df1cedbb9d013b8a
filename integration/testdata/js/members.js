import assert from "node:assert/strict";
import test from "node:test";
import { client, direct, numbered, reader, redis, refused, stopwatch, times, until } from "./harness.js";

const join = async (weir, stream, options) => reader(await weir.consume(stream, "g", { create: "beginning", ...options }));
const wasPending = async (weir, stream, ids) => (await weir.request("ack", { stream, group: "g", ids })).count;

test("several loops share a subscription, within its window", async (t) => {
  const { weir, wire } = await client(t);
  const all = await weir.publishAll("shared", numbered(40));
  const jobs = await weir.consume("shared", "g", { create: "beginning", window: 3 });
  const done = [];
  const work = async () => {
    for await (const job of jobs) {
      assert.ok(wire.entries().length - wire.count("ack") <= 3);
      await job.ack();
      if (done.push(job.id) === all.length) jobs.close();
    }
  };
  await Promise.all(times(5, work));
  assert.deepEqual(done, all);
  assert.equal(await wasPending(weir, "shared", all), 0);
});

test("leaving the loop hands unread entries to the next member", async (t) => {
  const weir = direct(t);
  const [, second] = await weir.publishAll("left", numbered(2));
  for await (const job of await weir.consume("left", "g", { create: "beginning" })) {
    await job.ack();
    break;
  }
  assert.equal((await (await join(direct(t), "left"))()).id, second);
});

test("close spends no attempt, and giving up a connection does", async (t) => {
  const first = direct(t);
  await first.publish("attempts", { n: 1 });
  const next = await join(first, "attempts");
  await first.request("policy", { stream: "attempts", group: "g", set: { max_deliveries: 5 } });
  await next();
  await first.close();

  const { timeout, pass } = stopwatch(t);
  const { weir, wire } = await client(t, { timeout });
  assert.equal((await (await join(weir, "attempts"))()).deliveries, 1);
  wire.down = true;
  pass(7);
  assert.equal((await (await join(direct(t), "attempts"))()).deliveries, 2);
});

test("a reconnection repeats neither the entry in hand nor the unread ones", async (t) => {
  const { weir, wire } = await client(t);
  const all = await weir.publishAll("held", numbered(3));
  const next = await join(weir, "held");
  const held = await next();
  await wire.cut();
  await wire.restore();
  await until(() => wire.entries().length === 6);
  assert.deepEqual([held.id, (await next()).id, (await next()).id], all);
  assert.equal(await held.extend(), true);
  const last = await weir.publish("held", { n: 3 });
  assert.equal((await next()).id, last);
});

test("nor does one that gives the attempt back, as a restart does under a policy", async (t) => {
  const { weir, wire } = await client(t);
  const all = await weir.publishAll("refunded", numbered(2));
  const next = await join(weir, "refunded");
  await weir.request("policy", { stream: "refunded", group: "g", set: { max_deliveries: 5 } });
  const held = await next();
  wire.socket.close(1000);
  await until(() => wire.entries().length === 4);
  const second = await next();
  assert.deepEqual([held.id, second.id, second.deliveries], [...all, 1]);
});

test("an ack made offline goes ahead of the subscription", async (t) => {
  const { weir, wire } = await client(t);
  const [, second] = await weir.publishAll("acked", numbered(2));
  const next = await join(weir, "acked", { window: 1 });
  const job = await next();
  await wire.cut();
  await Promise.all([job.ack(), wire.restore()]);
  assert.equal((await next()).id, second);
  assert.equal(wire.entries().length, 2);
});

test("an ack that crosses the redelivery hides it", async (t) => {
  const { weir, wire } = await client(t);
  const [, second] = await weir.publishAll("crossed", numbered(2));
  const next = await join(weir, "crossed", { window: 1 });
  const job = await next();
  await wire.cut();
  const backlog = times(3000, () => weir.range("empty"));
  await Promise.all([job.ack(), wire.restore(), ...backlog]);
  assert.equal((await next()).id, second);
  assert.equal(wire.entries().length, 3);
});

test("an entry that is nacked offline comes again", async (t) => {
  const { weir, wire } = await client(t);
  await weir.publish("nacked", { n: 1 });
  const next = await join(weir, "nacked");
  const job = await next();
  await wire.cut();
  const [held] = await Promise.all([job.nack(), wire.restore()]);
  assert.deepEqual([held, (await next()).id], [false, job.id]);
});

test("an entry past its ack_wait comes again, but is unread only once", async (t) => {
  const { weir, wire } = await client(t);
  const next = await join(weir, "expired");
  const setWait = (ack_wait) => weir.request("policy", { stream: "expired", group: "g", set: { ack_wait } });
  await setWait("100ms");
  const id = await weir.publish("expired", { n: 1 });
  await next();
  await until(() => wire.entries().length >= 3);
  await setWait("1h");
  const again = await next();
  assert.equal(again.id, id);
  await again.ack();
  const last = await weir.publish("expired", { n: 2 });
  assert.equal((await next()).id, last);
});

test("a replay after a reconnection is not hidden", async (t) => {
  const { weir, wire } = await client(t);
  const id = await weir.publish("replayed", { n: 1 });
  const next = await join(weir, "replayed");
  const job = await next();
  await wire.cut();
  await Promise.all([job.ack(), wire.restore()]);
  await redis("XGROUP SETID replayed g 0");
  assert.equal((await next()).id, id);
});

test("nor is one that comes right behind the reply to the ack", async (t) => {
  const { weir, wire } = await client(t);
  const id = await weir.publish("behind", { n: 1 });
  const next = await join(weir, "behind", { window: 1 });
  const job = await next();
  await redis("XGROUP SETID behind g 0");
  const { onmessage } = wire.socket, events = [];
  wire.socket.onmessage = (event) => events.push(event) === 2 && events.forEach(onmessage);
  await job.ack();
  wire.socket.onmessage = onmessage;
  assert.equal((await next()).id, id);
});

test("a stuck member whose entries are taken from it pauses", async (t) => {
  const { weir, wire } = await client(t);
  const all = await weir.publishAll("stuck", numbered(10));
  const next = await join(weir, "stuck", { window: 1 });
  for (const n of [0, 1]) {
    await until(() => wire.entries().length > n);
    assert.equal(await wasPending(weir, "stuck", [all[n]]), 1);
  }
  await until(() => wire.count("unsubscribe") === 1);
  assert.equal((await next()).id, all[2]);
});

test("a member that is taken over ends, and does not come back", async (t) => {
  const { weir, wire } = await client(t);
  const loser = await join(weir, "taken", { consumer: "w" });
  const winner = await join(direct(t), "taken", { consumer: "w" });
  const id = await weir.publish("taken", { n: 1 });
  await refused(loser(), "taken_over");
  await wire.cut();
  await wire.restore();
  assert.deepEqual([wire.count("subscribe"), (await winner()).id], [1, id]);
});

test("a group that went while the member was offline ends it", async (t) => {
  const { weir, wire } = await client(t);
  await redis("XGROUP CREATE gone g 0 MKSTREAM");
  const next = reader(await weir.consume("gone", "g"));
  await wire.cut();
  await redis("XGROUP DESTROY gone g");
  await wire.restore();
  await refused(next(), "no_group");
});
