import assert from "node:assert/strict";
import test from "node:test";
import * as exported from "../../../adapters/websocket/js/weir.js";
import { direct, ids, numbered, reader, refused, stored, until, url } from "./harness.js";

const { bytes, connect, WeirError } = exported;

test("the module exports only what is documented", () => {
  assert.deepEqual(Object.keys(exported), ["WeirError", "bytes", "connect"]);
});

test("publish and range", async (t) => {
  const weir = direct(t);
  assert.equal(await weir.publish("pages", { n: 7, ok: true }, { id: "1-1" }), "1-1");
  const more = await weir.publishAll("pages", numbered(2));
  assert.deepEqual(await weir.range("pages", { count: 1 }), { entries: [{ id: "1-1", fields: { n: "7", ok: "true" } }], next: "1-2" });
  assert.deepEqual(ids((await weir.range("pages", { start: "1-2", reverse: true })).entries), more.reverse());
});

test("binary values and repeated names", async (t) => {
  const weir = direct(t);
  const raw = new Uint8Array(300_000).map((_, i) => 255 - i);
  await weir.publishAll("binary", [
    { raw, part: Buffer.from([1, 255, 2]).subarray(1, 2), whole: new Uint8Array([254]).buffer },
    { text: bytes("\ufeffé") },
    ["tag", "a", "tag", "b", new Uint8Array([255]), "c", "__proto__", "d"],
  ]);
  const [binary, text, repeated] = await stored(weir, "binary");
  assert.deepEqual(binary.fields, { raw, part: new Uint8Array([255]), whole: new Uint8Array([254]) });
  assert.deepEqual(bytes(text.fields.text), new Uint8Array([0xef, 0xbb, 0xbf, 0xc3, 0xa9]));
  assert.deepEqual(Object.entries(repeated.fields), [["tag", "b"], ["__proto__", "d"]]);
  assert.deepEqual(repeated.flat, ["tag", "a", "tag", "b", new Uint8Array([255]), "c", "__proto__", "d"]);
});

test("nested values are stored as their JSON text", async (t) => {
  const weir = direct(t);
  await weir.publish("nested", { none: null, absent: undefined, list: [1, "a", new Uint8Array([255])], object: { at: new Date(0) } });
  const [entry] = await stored(weir, "nested");
  assert.deepEqual(entry.fields, { none: "null", list: '[1,"a",{"b64":"/w=="}]', object: '{"at":"1970-01-01T00:00:00.000Z"}' });
});

test("errors have the broker's code, and the client goes on", async (t) => {
  const weir = direct(t);
  await weir.publish("errors", { n: 1 });
  await assert.rejects(weir.publish("errors", { n: 1 }, { id: "1-1" }), (error) => error instanceof WeirError && error.code === "id_too_small");
  for (const lost of [NaN, new Map([[1, 2]]), new Date("never"), [undefined], { deep: Infinity }, 1n]) {
    await refused(weir.publish("errors", { n: lost }), "bad_request");
  }
  await refused(weir.publish("errors", "text"), "bad_request");
  await refused(weir.publish("errors", { n: 1 }, { dealy: 5 }), "bad_request");
  await refused(weir.publish("errors", { n: 1 }, { at: new Date("never") }), "bad_request");
  await refused(weir.request("shout", { ref: "mine" }), "unknown_op");
  await refused(weir.request("subscribe", { stream: "errors" }), "bad_request");
  await refused(weir.consume("errors"), "bad_request");
  await refused(weir.consume("errors", "missing"), "no_group");
  await refused(weir.tail("errors", { after: "soon" }), "bad_request");
  assert.equal((await stored(weir, "errors")).length, 1);
});

test("what can never work throws at once", () => {
  assert.throws(() => connect("no URL"), { name: "SyntaxError" });
  assert.throws(() => connect(url, { timeout: Infinity }), RangeError);
  assert.throws(() => connect(url, { WebSocket: null }), /pass one/);
});

test("a producer's key stores an entry once across clients", async (t) => {
  const options = { producer: "till-1", key: "receipt-9" };
  const id = await direct(t).publish("once", { n: 1 }, options);
  assert.equal(await direct(t).publish("once", { n: 1 }, options), id);
  assert.deepEqual(ids(await stored(direct(t), "once")), [id]);
});

test("a delayed publish has a ticket that cancels it", async (t) => {
  const weir = direct(t);
  const next = reader(await weir.tail("later"));
  const tickets = [
    await weir.publish("later", { n: 1 }, { delay: "1h" }),
    await weir.publish("later", { n: 2 }, { at: new Date(Date.now() + 3_600_000) }),
  ];
  await weir.publish("later", { n: 3 }, { delay: 5 });
  assert.equal((await next()).fields.n, "3");
  assert.equal((await weir.request("info", { stream: "later" })).delayed, 2);
  assert.deepEqual(await weir.request("cancel", { stream: "later", tickets }), { count: 2 });
});

test("nack, extend, term, and a redrive from the dead letters", async (t) => {
  const weir = direct(t);
  const next = reader(await weir.consume("jobs", "g", { create: "beginning" }));
  await weir.request("policy", { stream: "jobs", group: "g", set: { ack_wait: "1h", dead_letter: "jobs-dead" } });
  const id = await weir.publish("jobs", { n: 1 });

  const first = await next();
  assert.equal(await first.extend(), true);
  assert.equal(await first.nack(5), true);
  const second = await next();
  assert.deepEqual([second.id, second.deliveries], [id, 2]);
  assert.equal(await second.term("no such customer"), true);
  assert.equal(await second.extend(), false);

  await until(async () => (await stored(weir, "jobs-dead")).length === 1);
  assert.ok(Object.values((await stored(weir, "jobs-dead"))[0].fields).includes("no such customer"));
  assert.equal((await weir.request("redrive", { stream: "jobs-dead" })).count, 1);
  assert.equal((await next()).fields.n, "1");
});
