import assert from "node:assert/strict";
import test from "node:test";
import { client, direct, ids, numbered, reader, redis, refused, times, until } from "./harness.js";

async function expectIDs(next, want) {
  for (const id of want) assert.equal((await next()).id, id);
}

test("a tail from the end that has seen nothing resumes where it began", async (t) => {
  const { weir, wire } = await client(t);
  await weir.publish("end", { n: "before" });
  const next = reader(await weir.tail("end"));
  await wire.cut();
  const missed = await direct(t).publishAll("end", numbered(3));
  await wire.restore();
  await expectIDs(next, missed);
});

test("a tail resumes after what it has received, read or not, with its filter", async (t) => {
  const { weir, wire } = await client(t);
  const publish = (...subjects) => direct(t).publishAll("resume", subjects.map((_subject) => ({ _subject })));
  const [first, , second] = await publish("eu.a", "us.a", "eu.b");
  const next = reader(await weir.tail("resume", { after: "0", subject: "eu.>" }));
  await expectIDs(next, [first]);
  await wire.cut();
  const [, third] = await publish("us.b", "eu.c");
  await wire.restore();
  await expectIDs(next, [second, third]);
});

for (const [stream, batches, batch] of [
  ["many", 3, numbered(9000)],
  ["large", 24, [{ n: "x".repeat(900_000) }]],
]) {
  test(`a slow reader of ${stream} entries pauses its tail, and misses nothing`, async (t) => {
    const { weir, wire } = await client(t);
    const all = (await Promise.all(times(batches, () => weir.publishAll(stream, batch)))).flat();
    const next = reader(await weir.tail(stream, { after: "0" }));
    await until(() => wire.count("unsubscribe") === 1);
    await weir.range("empty"); // no entries follow this reply
    await expectIDs(next, all);
    const kept = all.indexOf(wire.sent.filter((frame) => frame.op === "subscribe")[1].after) + 1;
    assert.equal(kept, stream === "many" ? 10_000 : 10);
  });
}

test("a gap is reported once, in its place", async (t) => {
  const { weir, wire } = await client(t);
  const seen = [];
  const tail = await weir.tail("gap", { onGap: (gap) => seen.push(gap) });
  const first = await weir.publish("gap", { n: 0 });
  await until(() => wire.entries().length === 1);
  for (const round of [1, 2]) {
    await wire.cut();
    if (round === 1) await direct(t).publish("gap", { n: 1 }, { id: "9000000000000-0" });
    await redis("XTRIM gap MAXLEN 0");
    await wire.restore();
    await until(() => wire.received.filter((frame) => frame.op === "gap").length === round);
  }
  const last = await weir.publish("gap", { n: 2 });
  for await (const { id } of tail) if (seen.push(id) && id === last) break;
  assert.deepEqual(seen, [first, { after: first, through: "9000000000000-0" }, last]);
});

test("without onGap a gap ends the tail, unless it starts from the beginning", async (t) => {
  const weir = direct(t);
  const [first, , third] = await weir.publishAll("trimmed", numbered(3));
  await redis("XTRIM trimmed MAXLEN 1");
  await refused(reader(await weir.tail("trimmed", { after: first }))(), "gap");
  await expectIDs(reader(await weir.tail("trimmed", { after: "0" })), [third]);
});

test("a tail of a deleted stream gives what it has, and then the error", async (t) => {
  const { weir, wire } = await client(t);
  const next = reader(await weir.tail("deleted"));
  await weir.publishAll("deleted", numbered(2));
  await until(() => wire.entries().length === 2);
  await redis("DEL deleted");
  await until(() => wire.received.at(-1).op === "error");
  await expectIDs(next, ids(wire.entries()));
  await refused(next(), "no_stream");
});

test("closing ends a waiting loop, and a closed tail is not resumed", async (t) => {
  const { weir, wire } = await client(t);
  const [one, other] = [await weir.tail("closed"), await weir.tail("closed")];
  const waits = [reader(one)(), reader(other)()];
  one.close();
  assert.equal(await waits[0], undefined);
  await wire.cut();
  await wire.restore();
  assert.equal(wire.count("subscribe"), 3);
  await weir.close();
  assert.equal(await waits[1], undefined);
});
