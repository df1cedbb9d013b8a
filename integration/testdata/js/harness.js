// What the tests of weir.js share. Each file is run by javascript_test.go with
// the addresses of a new broker.

import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { connect } from "../../../adapters/websocket/js/weir.js";

const [websocketAddr, respAddr] = process.argv.slice(2);
export const url = `ws://${websocketAddr}/ws`;

function dial(addr) {
  const [host, port] = addr.split(":");
  return net.connect({ host, port, noDelay: true });
}

/** Waits for a condition by asking again and again. */
export async function until(condition) {
  const deadline = performance.now() + 60_000;
  while (!(await condition())) {
    assert.ok(performance.now() < deadline, `gave up waiting for ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
}

/** Runs a RESP command whose reply is one line. */
export async function redis(command) {
  const socket = dial(respAddr);
  socket.write(command + "\r\n");
  const [reply] = await once(socket, "data");
  socket.destroy();
  assert.doesNotMatch(String(reply), /^-/);
}

/**
 * Returns a client whose connections go through a relay, and a `wire` that
 * records its frames and spoils its connections. Both end with the test.
 */
export async function client(t, options = {}) {
  const pairs = new Set();
  const wire = {
    sent: [],
    received: [],
    closes: [],
    connects: 0,
    down: false,
    /** Loses all that the broker sends on the present connection. */
    deafen: () => pairs.forEach(({ near, far }) => far.unpipe(near).resume()),
    /** Holds back all that the client sends on the present connection, and returns what lets it through. */
    delay() {
      const held = [...pairs];
      held.forEach(({ near, far }) => near.unpipe(far));
      return () => Promise.all(held.map(({ near, far }) => once(near.pipe(far), "close")));
    },
    /** Breaks the connection, and returns once the client knows. It stays offline until `restore`. */
    async cut() {
      const before = wire.closes.length;
      wire.down = true;
      pairs.forEach(({ near }) => near.destroy());
      await until(() => wire.closes.length > before);
    },
    async restore() {
      const before = wire.connects;
      wire.down = false;
      await until(() => wire.connects > before);
    },
    count: (op) => wire.sent.filter((frame) => frame.op === op && frame.ref !== 0).length,
    entries: () => wire.received.flatMap((frame) => (frame.op === "entries" ? frame.entries : [])),
  };

  const relay = net.createServer({ noDelay: true }, (near) => {
    if (wire.down) return near.once("data", () => near.end("HTTP/1.1 503 Down\r\nContent-Length: 0\r\n\r\n")).on("error", () => {});
    const pair = { near, far: dial(websocketAddr) };
    pairs.add(pair);
    near.on("error", () => {}).on("close", () => (pairs.delete(pair), pair.far.end().resume()));
    pair.far.on("error", () => near.destroy());
    near.pipe(pair.far).pipe(near);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");

  class Recorded extends WebSocket {
    constructor(url) {
      super(url);
      wire.socket = this;
      this.addEventListener("message", ({ data }) => wire.received.push(JSON.parse(data)));
    }
    send(text) {
      wire.sent.push(JSON.parse(text));
      super.send(text);
    }
    close(code) {
      wire.closes.push(code);
      super.close(code);
    }
  }
  const weir = connect(`ws://127.0.0.1:${relay.address().port}/ws`, {
    WebSocket: Recorded,
    maxBackoff: 10,
    onConnect: () => wire.connects++,
    ...options,
  });
  t.after(async () => {
    await weir.close();
    relay.close();
    pairs.forEach(({ near }) => near.destroy());
  });
  await until(() => wire.connects > 0);
  return { weir, wire };
}

/**
 * Returns a `timeout` for one client, and `pass`, which lets sixths of it go by.
 * They go by in no other way, so a busy machine cannot make the client give up.
 */
export function stopwatch(t) {
  const sixth = 1_000_000, { setTimeout } = globalThis;
  let tick;
  t.mock.method(globalThis, "setTimeout", (run, ms, ...rest) => (ms === sixth ? void (tick = run) : setTimeout(run, ms, ...rest)));
  return { timeout: 6 * sixth, pass: (sixths) => times(sixths, () => tick()) };
}

/** Returns a client that nothing disturbs. */
export function direct(t) {
  const weir = connect(url);
  t.after(() => weir.close());
  return weir;
}

/** Returns a function that gives a subscription's next entry, or undefined at its end. */
export function reader(subscription) {
  const iterator = subscription[Symbol.asyncIterator]();
  return async () => (await iterator.next()).value;
}

export async function stored(weir, stream) {
  const all = [];
  for (let start = "-"; start; ) {
    const { entries, next } = await weir.range(stream, { start, count: 10_000 });
    all.push(...entries);
    start = next;
  }
  return all;
}

export const ids = (entries) => entries.map((entry) => entry.id);
export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
export const numbered = (count) => times(count, (n) => ({ n: String(n) }));
export const refused = (promise, code) => assert.rejects(promise, { name: "WeirError", code });
