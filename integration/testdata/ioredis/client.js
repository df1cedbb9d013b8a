// Uses ioredis with its default options against the empty server at HOST PORT.
import { deepStrictEqual as expect, rejects } from "node:assert";
import { once } from "node:events";
import Redis from "ioredis";

const [host, port] = process.argv.slice(2);
const one = ["1-0", ["job", "one"]];

async function connect() {
  const client = new Redis(Number(port), host);
  await once(client, "ready");
  return client;
}

// ioredis hands a map over as a flat list of names and values.
const pick = (pairs, ...names) => names.map((name) => pairs[pairs.indexOf(name) + 1]);

async function workAGroup(redis, other) {
  expect(await redis.xgroup("CREATE", "s", "g", "$", "MKSTREAM"), "OK");
  await rejects(redis.xgroup("CREATE", "s", "g", "$"), /BUSYGROUP/);
  const read = (wait) => other.xreadgroup("GROUP", "g", "a", "BLOCK", wait, "STREAMS", "s", ">");
  expect(await read(1), null);
  const blocked = read(60_000);
  while (!(await redis.info("clients")).includes("\nblocked_clients:1\r"));
  expect(await redis.xadd("s", "1-0", "job", "one"), "1-0");
  expect(await blocked, [["s", [one]]]);
  expect(await redis.xclaim("s", "g", "b", 0, "1-0"), [one]);
  expect(await redis.xautoclaim("s", "g", "c", 0, "0"), ["0-0", [one], []]);
  expect(await redis.xpending("s", "g"), [1, "1-0", "1-0", [["c", "1"]]]);
}

async function describe(redis) {
  expect(pick(await redis.xinfo("STREAM", "s"), "length", "first-entry"), [1, one]);
  const [entries, groups] = pick(await redis.xinfo("STREAM", "s", "FULL"), "entries", "groups");
  expect([entries, pick(groups[0], "name", "pel-count")], [[one], ["g", 1]]);
  expect(pick((await redis.xinfo("GROUPS", "s"))[0], "name", "consumers", "pending", "lag"), ["g", 3, 1, 0]);
  const consumers = await redis.xinfo("CONSUMERS", "s", "g");
  expect(consumers.map((consumer) => pick(consumer, "name", "pending")), [["a", 0], ["b", 0], ["c", 1]]);
  expect((await redis.scanStream().toArray()).flat(), ["s"]);
}

async function transact(redis, other) {
  const raw = Buffer.from([0xff, 13, 10]);
  expect(await redis.multi().xack("s", "g", "1-0").xadd("done", "1-0", "raw", raw).exec(), [[null, 1], [null, "1-0"]]);
  const [length, range] = await redis.pipeline().xlen("s").xrangeBuffer("done", "-", "+").exec();
  expect([length, range[1][0][1][1]], [[null, 1], raw]);
  await redis.watch("s");
  await other.xadd("s", "*", "job", "two");
  expect(await redis.multi().del("s").exec(), null);
  expect(await redis.xlen("s"), 2);
}

async function publish(redis, other) {
  expect(await other.subscribe("news"), 1);
  const message = once(other, "message");
  expect(await redis.publish("news", "hello"), 1);
  expect(await message, ["news", "hello"]);
}

const clients = [await connect(), await connect()];
for (const part of [workAGroup, describe, transact, publish]) await part(...clients);
for (const client of clients) expect(await client.quit(), "OK");
console.log("ok");
