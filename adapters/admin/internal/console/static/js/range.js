// Reads part of a stream.
import { get } from "./api.js";
import { streamPath } from "./names.js";
import { hasStatus } from "./poll.js";
/** @import {Query} from "./api.js" */
/** @import {Bytes, Entry} from "./types.js" */
/** @typedef {{number: number, length: number, entries_added: number, last_id: string}} Snapshot A stream at one read. */
/** @typedef {{entries: Entry[], next?: string, total: number, stream: Snapshot}} Range The total is of all its pages. */

const MAX_PART = 2n ** 64n - 1n;

/** @type {Snapshot} */
export const MISSING = { number: 0, length: 0, entries_added: 0, last_id: "0-0" };

/**
 * A stream that does not exist is like an empty one with the number 0.
 * @param {AbortSignal} signal @param {Bytes} stream @param {Query} query
 * @returns {Promise<Range>}
 */
export const readRange = (signal, stream, query) =>
  get(signal, `${streamPath(stream)}/entries`, query).catch((error) => {
    if (!hasStatus(error, 404)) throw error;
    return { entries: [], total: 0, stream: MISSING };
  });

/** An ID as one number, which orders IDs. @param {string} id Without a sequence number, it is the last of its millisecond. */
export function rank(id) {
  const [ms, seq = MAX_PART] = id.split("-").map(BigInt);
  return (ms << 64n) + seq;
}

/** The ID next to this one, or the same at either end. @param {string} id @param {1n | -1n} step */
export function adjacent(id, step) {
  const n = rank(id) + step;
  return n < 0n || n >> 128n ? id : `${n >> 64n}-${n & MAX_PART}`;
}
