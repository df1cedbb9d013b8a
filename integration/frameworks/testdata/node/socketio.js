// Two Socket.IO servers share the Redis streams adapter. Usage: socketio.js plain|sharded HOST:PORT

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createAdapter } from "@socket.io/redis-streams-adapter";
import { Redis } from "ioredis";
import { Server } from "socket.io";
import { io } from "socket.io-client";

const [mode, address] = process.argv.slice(2);
const redis = new Redis(`redis://${address}`);

async function until(condition) {
  while (!(await condition()));
}

async function startServer() {
  const http = createServer().listen(0, "127.0.0.1");
  await once(http, "listening");
  const server = new Server(http, {
    adapter: createAdapter(new Redis(`redis://${address}`), { useShardedPubSub: mode === "sharded" }),
    connectionStateRecovery: { maxDisconnectionDuration: 120_000 },
    requestsTimeout: 60_000,
  });
  server.on("connection", (socket) => {
    if (!socket.recovered) {
      socket.data.name = "ann";
      socket.join("kitchen");
    }
  });
  return { server, url: `http://127.0.0.1:${http.address().port}` };
}

const [first, second] = [await startServer(), await startServer()];
await until(async () => (await first.server.of("/").adapter.serverCount()) === 2);
await until(async () => (await redis.info("clients")).includes("blocked_clients:2"));

const client = io(first.url, { transports: ["websocket"], reconnection: false });
const heard = [];
client.on("order", (order) => heard.push(order));
client.on("question", (reply) => reply("yes"));
await once(client, "connect");
const id = client.id;

// Broadcasts cross between the servers in the stream. Requests and their answers go through pub/sub.
second.server.to("kitchen").emit("order", "tea");
await once(client, "order");
assert.deepEqual((await second.server.fetchSockets()).map((socket) => [socket.id, socket.data.name]), [[id, "ann"]]);
assert.deepEqual(await second.server.timeout(60_000).emitWithAck("question"), ["yes"]);
first.server.on("double", (n, reply) => reply(2 * n));
assert.deepEqual(await second.server.serverSideEmitWithAck("double", 21), [42]);

// The connection breaks, and the first server stores the session with an expiry.
client.io.engine.close();
const sessions = () => redis.keys("sio:session:*");
await until(async () => (await sessions()).length === 1);
const left = await redis.pttl((await sessions())[0]);
assert.ok(left > 0 && left <= 120_000, `the session expires in ${left} ms`);

const length = await redis.xlen("socket.io");
first.server.to("kitchen").emit("order", "toast");
first.server.to("garden").emit("order", "seeds");
first.server.emit("order", Buffer.from([0, 255]));
await until(async () => (await redis.xlen("socket.io")) === length + 3);
await until(async () => (await redis.info("clients")).includes("blocked_clients:2"));

// The client comes back to the other server, with its ID, its rooms and what it missed.
client.io.uri = second.url;
client.connect();
await once(client, "connect");
assert.deepEqual([client.recovered, client.id], [true, id]);
assert.equal(second.server.of("/").sockets.get(id).data.name, "ann");
first.server.to("kitchen").emit("order", "jam");
while (heard.at(-1) !== "jam") await once(client, "order");
assert.deepEqual(heard, ["tea", "toast", Buffer.from([0, 255]), "jam"]);
assert.deepEqual(await sessions(), []);

console.log("ok");
process.exit();
