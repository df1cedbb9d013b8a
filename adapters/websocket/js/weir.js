// A client for Weir's WebSocket protocol, for browsers and Node. The broker serves
// this file at /weir.js. docs/javascript.md describes it and states its limits.

/**
 * @typedef {object} Options
 * @property {string} [user] With `password`, who each connection logs in as.
 * @property {string} [password]
 * @property {new (url: string) => any} [WebSocket] For a runtime that has no global one.
 * @property {number} [timeout] Milliseconds of silence after which a connection is given up.
 * @property {number} [maxBackoff] The most milliseconds between attempts to connect.
 * @property {() => void} [onConnect]
 * @property {(reason: string) => void} [onDisconnect] Also called for each failed attempt.
 */

/** @typedef {string | number | boolean | ArrayBuffer | ArrayBufferView | object | null} Value Null, an array or an object is stored as its JSON text. */
/** @typedef {Record<string, Value> | Value[]} Fields An object, or names and values in turn. */

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {Record<string, string | Uint8Array>} fields A value is bytes only if it is not UTF-8.
 * @property {(string | Uint8Array)[]} [flat] Names and values in turn, if a name repeats or any of it is bytes.
 */

/**
 * An entry that a member of a group must settle. `nack`, `extend` and `term`
 * resolve to false if the member no longer holds it.
 * @typedef {Entry & {
 *   deliveries: number,
 *   ack(): Promise<void>,
 *   nack(delay?: number | string): Promise<boolean>,
 *   extend(): Promise<boolean>,
 *   term(reason?: string): Promise<boolean>,
 * }} Delivery
 */

/** @typedef {{after: string, through: string}} Gap Entries in this span were trimmed unread. */

/**
 * Leaving a `for await` loop over a subscription closes it.
 * @template T
 * @typedef {AsyncIterable<T> & {close(): void}} Subscription
 */

const MiB = 1 << 20;
/** Requests that are sent and unanswered: no more than the keys that the broker keeps of a producer. */
const MAX_SENT = 100;
/** How long a publish may be repeated, in milliseconds: well within the 100 s for which its key is kept. */
const REPEAT_TIME = 60_000;
/** Requests that are unanswered, sent or not, and the characters of their JSON. */
const MAX_REQUESTS = 10_000, MAX_REQUEST_TEXT = 64 * MiB;
/** The unread entries, and the characters of their frames, at which a tail pauses. */
const MAX_TAILED = 10_000, MAX_TAILED_TEXT = 8 * MiB;
const LOGIN_REF = "login";
const DEFAULT_WINDOW = 32;
const FIRST_BACKOFF = 100;
/** Silence is counted in ticks of `timeout`, so that a stalled event loop is not taken for a dead broker. */
const TICKS = 6, PROBE_TICK = 3;
const CLOSE_CLEAN = 1000, CLOSE_TOO_LARGE = 1009, CLOSE_GIVEN_UP = 4000;

/** A refusal by the broker or by the client. */
export class WeirError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.name = "WeirError";
    this.code = code;
  }
}

/**
 * Returns a client at once. It connects, and reconnects, until it is closed.
 * @param {string | URL} url Such as "ws://127.0.0.1:8080/ws".
 * @param {Options} [options]
 */
export function connect(url, options = {}) {
  return new Client(new Link(String(url), options));
}

/**
 * Returns a field's value as bytes. Those that happen to be UTF-8 arrive as a string.
 * @param {string | Uint8Array} value
 * @returns {Uint8Array}
 */
export function bytes(value) {
  return typeof value === "string" ? new TextEncoder().encode(value) : value;
}

class Client {
  #link;

  /** @param {Link} link */
  constructor(link) {
    this.#link = link;
  }

  /**
   * Stores an entry once, even if the connection is lost on the way.
   * @param {string} stream
   * @param {Fields} fields
   * @param {{id?: string, producer?: string, key?: string, delay?: number | string, at?: number | Date}} [options]
   * @returns {Promise<string>} Its ID or, with `delay` or `at`, its ticket.
   */
  async publish(stream, fields, options = {}) {
    const producer = options.producer ?? undefined, key = options.key ?? undefined;
    const at = options.at instanceof Date ? options.at.getTime() : options.at;
    if (Number.isNaN(at) || Number.isNaN(options.delay)) { // JSON would make it null, which is no delay
      throw new WeirError("bad_request", '"at" or "delay" is not a number');
    }
    const repeat = producer ? "keyed" : (options.id ?? producer ?? key) == null ? "autokeyed" : "never";
    const args = { ...options, producer, key, at, stream, fields: encode(fields) };
    const reply = await this.#link.request("publish", args, repeat);
    return reply.ticket ?? reply.id;
  }

  /**
   * Stores all the entries or none.
   * @param {string} stream
   * @param {Fields[]} entries
   * @returns {Promise<string[]>} Their IDs.
   */
  async publishAll(stream, entries) {
    const args = { stream, entries: entries.map((fields) => ({ fields: encode(fields) })) };
    return (await this.#link.request("publish", args, "never")).ids;
  }

  /**
   * Reads one page of a stream.
   * @param {string} stream
   * @param {{start?: string, end?: string, count?: number, reverse?: boolean}} [options]
   * @returns {Promise<{entries: Entry[], next?: string}>}
   */
  async range(stream, options = {}) {
    const page = await this.request("range", { ...options, stream });
    return { ...page, entries: page.entries.map(decode) };
  }

  /**
   * Joins a group, and resolves once the broker has agreed.
   * @param {string} stream
   * @param {string} group
   * @param {{consumer?: string, window?: number, create?: "beginning" | "end"}} [options]
   * @returns {Promise<Subscription<Delivery>>}
   */
  async consume(stream, group, options = {}) {
    if (typeof group !== "string") throw new WeirError("bad_request", '"group" must be a string');
    return new Member(this.#link, { ...options, stream, group, window: options.window ?? DEFAULT_WINDOW }).start();
  }

  /**
   * Follows a stream, and resolves once its starting point is fixed. Without
   * `onGap`, a gap ends the subscription with an error.
   * @param {string} stream
   * @param {{after?: string, subject?: string, onGap?: (gap: Gap) => void}} [options]
   * @returns {Promise<Subscription<Entry>>}
   */
  async tail(stream, { onGap, ...options } = {}) {
    return new Tail(this.#link, { ...options, stream, after: options.after ?? "$" }, onGap).start();
  }

  /**
   * Sends any other request, and resolves to its reply without `op` and `ref`.
   * @param {string} op
   * @param {Record<string, unknown>} [args]
   * @returns {Promise<Record<string, any>>}
   */
  async request(op, args = {}) {
    if (op === "subscribe" || op === "unsubscribe") throw new WeirError("bad_request", `use consume or tail, not ${op}`);
    const reads = op === "range" || op === "info" || ((op === "policy" || op === "retention") && args.set == null);
    return this.#link.request(op, args, reads || op === "ack" ? "always" : "never");
  }

  /**
   * Ends the subscriptions, waits for the replies that are owed while the
   * connection lasts, and leaves cleanly. It never rejects.
   * @returns {Promise<void>}
   */
  close() {
    return this.#link.close();
  }
}

/** A request that has not been answered. */
class Call {
  /** When it was first sent, or 0. */
  sentAt = 0;
  /** The producer and key that the link gave it, as members of a JSON object. */
  keys = "";
  /** @type {(() => void) | undefined} Unlike what awaits the reply, it runs before the next frame is looked at. */
  onOK;
  /** @type {PromiseWithResolvers<Record<string, any>>} */
  reply = deferred();

  /**
   * @param {number} ref
   * @param {string} json All of it but `ref` and `keys`.
   * @param {"never" | "always" | "keyed" | "autokeyed"} repeat Whether it is sent again if its reply is lost.
   */
  constructor(ref, json, repeat) {
    this.ref = ref;
    this.json = json;
    this.repeat = repeat;
  }

  get repeatable() {
    return this.repeat === "always" || (this.repeat !== "never" && Math.abs(Date.now() - this.sentAt) < REPEAT_TIME);
  }
}

/** Link keeps a connection up, and carries requests over it in order. */
class Link {
  /** @type {Set<Feed<any>>} */
  feeds = new Set();
  /** @type {PromiseWithResolvers<void> | undefined} Set once close is called. */
  closing;
  online = false;

  #url;
  #options;
  /** @type {WebSocket | undefined} Unset between attempts. */
  #socket;
  /** @type {ReturnType<typeof setTimeout> | undefined} The next tick or, between attempts, the next attempt. */
  #timer;
  #silentTicks = 0;
  #unwritten = 0;
  #openedAt = 0;
  #failures = 0;
  #producer = "";

  #lastRef = 0;
  /** @type {Call[]} */
  #waiting = [];
  /** @type {Call[]} */
  #sent = [];
  #text = 0;

  /** @param {string} url @param {Options} options */
  constructor(url, { WebSocket = globalThis.WebSocket, timeout = 30_000, maxBackoff = 5000, ...callbacks }) {
    if (!WebSocket) throw new TypeError("this runtime has no WebSocket: pass one as the option WebSocket");
    for (const [name, ms] of Object.entries({ timeout, maxBackoff })) {
      if (!(ms >= 1 && ms < 2 ** 31)) throw new RangeError(`${name} must be from 1 to ${2 ** 31 - 1} milliseconds`);
    }
    this.#url = url;
    this.#options = { WebSocket, timeout, maxBackoff, ...callbacks };
    this.#dial(); // throws if the URL can never work
  }

  newRef() {
    return ++this.#lastRef;
  }

  /** Sends a frame ahead of waiting requests. The link must be online. @param {object} frame */
  send(frame) {
    this.#socket?.send(JSON.stringify(frame));
  }

  /** @param {string} op @param {object} args @param {Call["repeat"]} repeat @param {Call["onOK"]} [onOK] */
  async request(op, args, repeat, onOK) {
    if (this.closing) throw closedError();
    const call = new Call(this.newRef(), JSON.stringify({ ...args, op, ref: undefined }), repeat);
    const count = this.#waiting.length + this.#sent.length;
    const full = count >= MAX_REQUESTS || (count > 0 && this.#text + call.json.length > MAX_REQUEST_TEXT);
    if (full && op !== "unsubscribe") {
      throw new WeirError("queue_full", `${count} requests are waiting for the broker; this one was not sent`);
    }
    call.onOK = onOK;
    this.#text += call.json.length;
    this.#waiting.push(call);
    this.#pump();
    return call.reply.promise;
  }

  close() {
    if (!this.closing) {
      this.closing = deferred();
      for (const feed of this.feeds) feed.close();
      if (this.online) this.#pump();
      else if (!this.#socket || this.#waiting.length === 0) this.#lose("the client was closed");
    }
    return this.closing.promise;
  }

  #dial() {
    /** @type {WebSocket} */
    const socket = new this.#options.WebSocket(this.#url);
    const current = () => this.#socket === socket;
    socket.onopen = () => current() && this.#logIn();
    socket.onmessage = ({ data }) => current() && this.#receive(data);
    // Some runtimes follow an error with no close event.
    socket.onerror = () => current() && this.#lose("the connection failed");
    socket.onclose = ({ code, reason }) => current() && this.#lose(reason || `the connection closed with code ${code}`, code);
    this.#socket = socket;
    this.#silentTicks = this.#unwritten = 0;
    this.#watch(socket);
  }

  #redial() {
    try {
      this.#dial();
    } catch (error) {
      this.#lose(String(error));
    }
  }

  /** Pages cannot see pings, so a quiet broker is asked something that costs it nothing. @param {WebSocket} socket */
  #watch(socket) {
    this.#timer = setTimeout(() => {
      if (socket.bufferedAmount < this.#unwritten) this.#silentTicks = 0; // a long upload is moving
      this.#unwritten = socket.bufferedAmount;
      if (++this.#silentTicks > TICKS) return this.#lose(`the broker was silent for ${this.#options.timeout} ms`);
      if (this.#silentTicks === PROBE_TICK && this.online) this.send({ op: "ping", ref: 0 });
      this.#watch(socket);
    }, this.#options.timeout / TICKS);
  }

  #logIn() {
    const { user, password } = this.#options;
    if (user == null) this.#open();
    else this.send({ op: "auth", ref: LOGIN_REF, user, password });
  }

  /** Fails all that waits, since only the broker's operator can mend a refused login. @param {WeirError} error */
  #refused(error) {
    for (const call of this.#waiting.splice(0)) this.#settle(call, call.sentAt ? unknownError() : error);
    for (const feed of this.feeds) feed.end(error);
    this.#lose(error.message);
  }

  #open() {
    this.online = true;
    this.#silentTicks = 0;
    this.#openedAt = Date.now();
    // Frames of a connection that was given up may still reach the broker. With
    // a producer for each connection, later publishes do not push out their keys.
    this.#producer = "js-" + toBase64(crypto.getRandomValues(new Uint8Array(12)));
    this.#expire();
    this.#pump(); // acks go first, so that their entries are not delivered again
    for (const feed of this.feeds) feed.resume();
    queueMicrotask(() => this.#options.onConnect?.());
  }

  #pump() {
    while (this.online && this.#sent.length < MAX_SENT) {
      const call = this.#waiting.shift();
      if (!call) break;
      if (call.repeat === "autokeyed") call.keys ||= `"producer":"${this.#producer}","key":"${call.ref}",`;
      call.sentAt ||= Date.now();
      this.#sent.push(call);
      this.#socket?.send(`{"ref":${call.ref},${call.keys}${call.json.slice(1)}`);
    }
    if (this.closing && this.online && this.#sent.length === 0) {
      this.online = false;
      this.#socket?.close(CLOSE_CLEAN);
    }
  }

  /** @param {string} text */
  #receive(text) {
    this.#silentTicks = 0;
    let frame;
    try {
      frame = { ...JSON.parse(text) };
    } catch {
      return this.#lose("the server sent a frame that is not JSON");
    }
    const { op, ref, ...reply } = frame;
    const error = op === "error" ? new WeirError(reply.code, reply.message) : undefined;
    if (ref === LOGIN_REF) return error ? this.#refused(error) : this.#open();
    const call = this.#sent[0]; // replies come in the order of the requests
    if (call && call.ref === ref) {
      this.#sent.shift();
      this.#settle(call, error ?? reply);
      return this.#pump();
    }
    for (const feed of this.feeds) {
      if (feed.ref !== (ref ?? reply.sub)) continue;
      if (error) feed.end(error);
      else feed.receive(frame, text.length);
      return;
    }
  }

  /** @param {Call} call @param {Record<string, any>} outcome A reply or an error. */
  #settle(call, outcome) {
    this.#text -= call.json.length;
    if (outcome instanceof WeirError) return call.reply.reject(outcome);
    call.onOK?.();
    call.reply.resolve(outcome);
  }

  /** Gives up the connection or the attempt at one. @param {string} reason @param {number} [code] */
  #lose(reason, code) {
    const { maxBackoff, onDisconnect } = this.#options;
    const socket = this.#socket;
    if (this.online && Date.now() - this.#openedAt > maxBackoff) this.#failures = 0;
    this.#socket = undefined;
    this.online = false;
    clearTimeout(this.#timer);
    socket?.close(CLOSE_GIVEN_UP);

    if (code === CLOSE_TOO_LARGE && this.#sent.length > 0) { // sending it again would end the next connection too
      const sizes = this.#sent.map((call) => bytes(call.keys + call.json).length);
      const [largest] = this.#sent.splice(sizes.indexOf(Math.max(...sizes)), 1);
      this.#settle(largest, new WeirError("too_large", reason));
    }
    this.#waiting.unshift(...this.#sent.splice(0));
    if (this.closing) {
      for (const call of this.#waiting.splice(0)) this.#settle(call, call.sentAt ? unknownError() : closedError());
      return this.closing.resolve();
    }
    this.#expire();
    for (const feed of this.feeds) feed.interrupt();
    const backoff = Math.min(FIRST_BACKOFF * 2 ** this.#failures++, maxBackoff);
    this.#timer = setTimeout(() => this.#redial(), (backoff * (1 + Math.random())) / 2);
    queueMicrotask(() => onDisconnect?.(reason));
  }

  /** Rejects the requests that were sent and cannot safely be sent again. */
  #expire() {
    this.#waiting = this.#waiting.filter((call) => {
      const keep = !call.sentAt || call.repeatable;
      if (!keep) this.#settle(call, unknownError());
      return keep;
    });
  }
}

/**
 * Feed is a subscription as the application sees it. It outlives any number of
 * the broker's, each of which has a ref of its own.
 * @template T
 */
class Feed {
  /** @type {number | null} Of the broker's subscription, if there is one. */
  ref = null;
  /** Set from when too much is unread until the application asks for more. */
  #paused = false;
  #ended = false;
  /** @type {WeirError | undefined} */
  #error;
  /** @type {PromiseWithResolvers<void>} */
  #accepted = deferred();
  /** @type {PromiseWithResolvers<void> | undefined} */
  #changed;

  /** @param {Link} link @param {Record<string, any>} args The keys of the next subscribe. */
  constructor(link, args) {
    this.link = link;
    this.args = JSON.parse(JSON.stringify(args)); // fails now, if it would at each reconnection
  }

  /** Keeps a frame's entries or gap. @param {Record<string, any>} _frame @param {number} _size */
  keep(_frame, _size) {}

  /** Returns the oldest unread entry. @returns {T | undefined} */
  take() {
    return undefined;
  }

  /** Called when the broker's subscription is gone. */
  interrupt() {
    this.ref = null;
  }

  /** @returns {Promise<Subscription<T>>} */
  async start() {
    if (this.link.closing) throw closedError();
    this.link.feeds.add(this);
    this.resume();
    await this.#accepted.promise;
    return { [Symbol.asyncIterator]: () => this.#read(), close: () => this.close() };
  }

  resume() {
    if (this.#paused || !this.link.online) return;
    this.ref = this.link.newRef();
    this.link.send({ ...this.args, op: "subscribe", ref: this.ref });
  }

  /** A WebSocket cannot be left unread, so the only way to hold entries back is to unsubscribe. */
  pause() {
    this.#paused = true;
    this.#unsubscribe();
  }

  /** @param {Record<string, any>} frame @param {number} size */
  receive(frame, size) {
    if (frame.op === "ok") this.#accepted.resolve();
    this.keep(frame, size);
    this.#wake();
  }

  /** The application still gets what `interrupt` leaves unread, and then the error. @param {WeirError} error */
  end(error) {
    this.#error = error;
    this.#accepted.reject(error);
    this.link.feeds.delete(this);
    this.interrupt();
    this.#wake();
  }

  close() {
    this.#ended = true;
    this.#unsubscribe();
    this.end(closedError());
  }

  #unsubscribe() {
    // It fails only if the subscription or the connection is gone or going.
    if (this.ref) this.link.request("unsubscribe", { sub: this.ref }, "never").catch(() => {});
    this.interrupt();
  }

  #wake() {
    this.#changed?.resolve();
    this.#changed = undefined;
  }

  async *#read() {
    try {
      while (!this.#ended) {
        const entry = this.take();
        if (entry) {
          yield entry;
        } else if (this.#ended) {
          return;
        } else if (this.#error) {
          throw this.#error;
        } else if (this.#paused) {
          this.#paused = false;
          this.resume();
        } else {
          await (this.#changed ??= deferred()).promise;
        }
      }
    } finally {
      this.close();
    }
  }
}

/** Tail keeps in `args.after` the last ID that it has received. @extends {Feed<Entry>} */
class Tail extends Feed {
  /** @type {{entry?: Entry, gap?: Gap, size: number}[]} */
  #unread = [];
  #text = 0;
  #lastGap = "";
  #onGap;

  /** @param {Link} link @param {Record<string, any>} args @param {(gap: Gap) => void} [onGap] */
  constructor(link, args, onGap) {
    super(link, args);
    this.#onGap = onGap;
  }

  /** @override @param {Record<string, any>} frame @param {number} size */
  keep({ op, after, through, entries }, size) {
    if (op === "ok" && this.args.after === "$") this.args.after = after;
    // A gap is sent again on resuming, until an entry has followed it.
    if (op === "gap" && through !== this.#lastGap) {
      this.#lastGap = through;
      if (this.#onGap || this.args.after !== "0") this.#unread.push({ gap: { after, through }, size: 0 });
    }
    if (op === "entries") {
      const share = Math.ceil(size / entries.length);
      for (const entry of entries) {
        this.#unread.push({ entry: decode(entry), size: share });
        this.#text += share;
        this.args.after = entry.id;
      }
    }
    if (this.#unread.length >= MAX_TAILED || this.#text >= MAX_TAILED_TEXT) this.pause();
  }

  /** @override */
  take() {
    for (let next; (next = this.#unread.shift()); ) {
      const { entry, gap, size } = next;
      this.#text -= size;
      if (!gap) return entry;
      if (!this.#onGap) throw new WeirError("gap", `entries after ${gap.after} and through ${gap.through} were trimmed unread`);
      this.#onGap(gap);
    }
    return undefined;
  }
}

/** @extends {Feed<Delivery>} */
class Member extends Feed {
  /** @type {Map<string, Record<string, any>>} By ID, since an entry past its ack_wait comes again. */
  #unread = new Map();
  /**
   * Entries that the application is working on or has just acknowledged, with
   * the subscription that last delivered each.
   * @type {Map<string, {ref: number | null, deliveries: number, state: "held" | "acking" | "acked"}>}
   */
  #handed = new Map();

  /** Unread entries have gone back to the group. @override */
  interrupt() {
    super.interrupt();
    this.#unread.clear();
  }

  /** @override @param {Record<string, any>} frame */
  keep({ op, entries }) {
    if (op !== "entries") return;
    for (const entry of entries) {
      const handed = this.#handed.get(entry.id);
      const needless =
        (handed?.state === "held" && handed.ref !== this.ref) || // from the same subscription, it is past its ack_wait
        handed?.state === "acking" ||
        (handed?.state === "acked" && entry.deliveries > handed.deliveries); // otherwise it may be a replay
      if (needless) handed.ref = this.ref;
      else this.#unread.set(entry.id, entry);
    }
    // The window alone is no bound: it opens when unread entries expire or are claimed.
    if (this.#unread.size > 2 * this.args.window) this.pause();
  }

  /** @override @returns {Delivery | undefined} */
  take() {
    const [next] = this.#unread.values();
    if (!next) return undefined;
    const { id, deliveries } = next;
    const handed = { ref: this.ref, deliveries, state: /** @type {"held" | "acking" | "acked"} */ ("held") };
    this.#unread.delete(id);
    this.#handed.delete(id);
    this.#handed.set(id, handed);
    if (this.#handed.size > 2 * this.args.window) {
      const [oldest] = this.#handed.keys();
      this.#handed.delete(oldest);
    }

    const forget = () => this.#handed.get(id) === handed && this.#handed.delete(id);
    /** @param {string} op @param {object} [more] @param {() => void} [onOK] */
    const send = async (op, more, onOK) => {
      const { stream, group } = this.args;
      return (await this.link.request(op, { stream, group, ids: [id], ...more }, "always", onOK)).count > 0;
    };
    /** @param {string} op @param {object} more */
    const release = (op, more) => {
      forget();
      this.#unread.delete(id);
      return send(op, more);
    };
    return {
      ...decode(next),
      deliveries,
      ack: async () => {
        handed.state = "acking";
        this.#unread.delete(id);
        await send("ack", {}, () => (handed.state = "acked")).catch((error) => {
          forget();
          throw error;
        });
        if (handed.ref === this.ref) forget(); // otherwise a redelivery may be on its way
      },
      nack: (delay) => release("nack", { delay }),
      term: (reason) => release("term", { reason }),
      extend: async () => {
        const held = await send("extend");
        if (!held) forget();
        return held;
      },
    };
  }
}

const closedError = () => new WeirError("closed", "the client is closed");
const unknownError = () =>
  new WeirError("unknown_outcome", "the connection was lost before the reply: the request may or may not have taken effect");

/** Promise.withResolvers, which Node 20 lacks. @template T @returns {PromiseWithResolvers<T>} */
function deferred() {
  const parts = /** @type {PromiseWithResolvers<T>} */ ({});
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
}

/** @param {Fields} fields */
function encode(fields) {
  if (typeof fields !== "object" || !fields || ArrayBuffer.isView(fields)) {
    throw new WeirError("bad_request", "fields must be an object, or an array of names and values");
  }
  try {
    return JSON.parse(JSON.stringify(fields, toWire));
  } catch (error) {
    throw new WeirError("bad_request", `the fields cannot be written as JSON: ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * A replacer that writes bytes as base64, and refuses what JSON would silently turn into null or {}.
 * @this {any} @param {string} key @param {any} value
 */
function toWire(key, value) {
  const given = this[key]; // before any toJSON
  if (ArrayBuffer.isView(given)) return { b64: toBase64(new Uint8Array(given.buffer, given.byteOffset, given.byteLength)) };
  if (given instanceof ArrayBuffer) return { b64: toBase64(new Uint8Array(given)) };
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  const kept = ["String", "Boolean", "Array", "Object"].includes(kind) || Number.isFinite(value) || given === null;
  if (kept || (value === undefined && !Array.isArray(this))) return value;
  throw new TypeError(`the value of "${key}" would be lost`);
}

/** @param {Record<string, any>} entry As it is in a frame. @returns {Entry} */
function decode({ id, fields }) {
  if (!Array.isArray(fields)) return { id, fields };
  const flat = fields.map((item) => (typeof item === "string" ? item : fromBase64(item.b64)));
  const named = flat.flatMap((name, i) => (i % 2 === 0 && typeof name === "string" ? [[name, flat[i + 1]]] : []));
  return { id, fields: Object.fromEntries(named), flat };
}

/** @param {Uint8Array} data */
function toBase64(data) {
  const step = 8192; // a call takes only so many arguments
  let text = "";
  for (let i = 0; i < data.length; i += step) text += String.fromCharCode(...data.subarray(i, i + step));
  return btoa(text);
}

/** @param {string} base64 */
function fromBase64(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
}
