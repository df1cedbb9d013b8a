// The live tail works in rounds of a second, because a browser has only six connections to a host for all its tabs. The
// stream's count of entries ever added tells how many came since the last round, so each gets a row or is counted in a marker.
import { ApiError, lines } from "../api.js";
import { byId, el, update } from "../dom.js";
import { entryRow, entryTable } from "../entry.js";
import { count, entries } from "../format.js";
import { streamPath } from "../names.js";
import { badge, button, card, empty, link, muted, stack } from "../parts.js";
import { latest, poll } from "../poll.js";
import { adjacent, MISSING, rank, readRange } from "../range.js";
import { streamHeading } from "./stream.js";
/** @import {Child} from "../dom.js" */
/** @import {Snapshot} from "../range.js" */
/** @import {Bytes, Entry, Page} from "../types.js" */

const MAX_ENTRIES = 200;
const MAX_CHARACTERS = 16 << 20;
const ROUND_MS = 1000;
const CROWDED_MS = 400; // a read this slow has probably waited for a connection
const YIELD_MS = 30_000; // for which the tail then only polls

/** The newest rows of a tail. A marker stays as long as the entry that came after it. */
class Rows {
  body = el("tbody");
  /** @type {{rows: HTMLElement[], characters: number}[]} oldest first: each entry with the markers before it */
  #kept = [];
  /** @type {HTMLElement[]} */
  #markers = [];
  #characters = 0;

  /** @param {Child[]} text */
  mark(...text) {
    const row = el("tr", { class: "marker" }, el("td", { colspan: "2" }, badge("warn", "Gap"), " ", ...text));
    if (this.#markers.push(row) > MAX_ENTRIES) this.#markers.shift()?.remove();
    this.body.prepend(row);
  }

  /** @param {HTMLElement} row @param {number} characters */
  add(row, characters) {
    this.#kept.push({ rows: [...this.#markers.splice(0), row], characters });
    this.#characters += characters;
    this.body.prepend(row);
    while (this.#kept.length > MAX_ENTRIES || (this.#characters > MAX_CHARACTERS && this.#kept.length > 1)) {
      const [oldest] = this.#kept.splice(0, 1);
      this.#characters -= oldest.characters;
      for (const gone of oldest.rows) gone.remove();
    }
  }
}

/** Says why a stream does not go on from an earlier state, if it does not. @param {Snapshot} before @param {Snapshot} now */
function discontinuity(before, now) {
  if (before.number === 0) return undefined;
  if (now.number === 0) return "The stream was deleted.";
  if (now.number !== before.number) return "The stream was deleted and created again.";
  const wentBack = now.entries_added < before.entries_added || rank(now.last_id) < rank(before.last_id);
  return wentBack ? "The stream went back to an earlier state, as after a restore." : undefined;
}

/** @param {Page} page @param {Bytes} stream */
export function tail({ root, signal }, stream) {
  const fresh = latest(signal);
  const rows = new Rows();
  const [state, problem, waiting] = [el("span"), stack(), empty("Waiting for new entries.")];
  const table = entryTable(rows.body);
  const toggle = button("Pause", () => (paused ? follow() : pause()));
  let [paused, connected, seen, missed, listenFrom] = [false, false, 0, 0, 0];
  /** @type {Snapshot | undefined} */
  let last;

  function draw() {
    table.hidden = !rows.body.hasChildNodes();
    waiting.hidden = !table.hidden || !connected;
    update(toggle, paused ? "Resume" : "Pause");
    update(state, paused ? badge("warn", "Paused") : connected ? badge("good", "Live") : badge("plain", "Not connected"), " ",
      muted(`${count(seen)} seen`, missed > 0 && `, ${count(missed)} not shown`));
  }

  function pause() {
    paused = true;
    fresh();
    draw();
  }

  function follow() {
    const current = fresh();
    paused = false;
    draw();
    poll(current, problem, async () => {
      try {
        do {
          const [started, round] = [performance.now(), new Promise((resolve) => setTimeout(resolve, ROUND_MS))];
          const keptUp = await catchUp(current);
          if (performance.now() - started > CROWDED_MS) listenFrom = performance.now() + YIELD_MS;
          connected = byId("offline").hidden = true;
          update(problem);
          draw();
          if (keptUp && performance.now() > listenFrom) await listen(current);
          await round;
        } while (!document.hidden);
      } catch (error) {
        connected &&= current.aborted;
        draw();
        throw error;
      }
    });
  }

  /**
   * Shows the newest of what came since the last look, and marks the rest. It reports whether all that is left fitted.
   * @param {AbortSignal} current
   * @returns {Promise<boolean>}
   */
  async function catchUp(current) {
    const query = last ? { start: adjacent(last.last_id, 1n), count: MAX_ENTRIES, reverse: true } : { start: "end", count: 1 };
    const { entries: newest, next, total, stream: now } = await readRange(current, stream, query);
    current.throwIfAborted();
    const reason = last && discontinuity(last, now);
    if (reason) {
      rows.mark(reason);
      last = MISSING;
      return catchUp(current);
    } else if (last) {
      const [removed, skipped] = [Math.max(0, now.entries_added - last.entries_added - total), total - newest.length];
      if (removed > 0) rows.mark(`${entries(removed)} left the stream before the tail could show ${removed > 1 ? "them" : "it"}.`);
      if (skipped > 0) {
        rows.mark(`${entries(skipped)} after ${last.last_id} came faster than the tail shows them. `,
          link(`${streamPath(stream)}/entries?at=${newest.at(-1)?.id}`, "List them"));
      }
      missed += removed + skipped;
      for (const entry of newest.reverse()) show(entry);
    }
    last = now;
    return !next;
  }

  /**
   * Shows entries as they arrive, for one round. So it also shows those that a consumer deletes at once. What it misses,
   * and why it ended, is for the next catchUp to tell.
   * @param {AbortSignal} current
   */
  async function listen(current) {
    const [enough, most] = [new AbortController(), seen + MAX_ENTRIES];
    const query = { after: last?.last_id, number: last?.number, for: ROUND_MS };
    try {
      for await (const batch of lines(AbortSignal.any([current, enough.signal]), `${streamPath(stream)}/tail`, query)) {
        for (const line of batch) {
          const item = JSON.parse(line);
          if (!last || current.aborted || seen >= most) return;
          if (item.number) last = { ...last, number: item.number };
          if (!item.id) continue;
          last = { ...last, last_id: item.id, entries_added: last.entries_added + 1 };
          show(item);
        }
        draw();
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
    } finally {
      enough.abort();
    }
  }

  /** @param {Entry} entry */
  function show(entry) {
    rows.add(entryRow(entry), JSON.stringify(entry.fields).length);
    seen++;
  }

  root.append(...streamHeading(stream, "Live tail"), card(`The latest ${MAX_ENTRIES}, newest first`, [state, toggle], problem, waiting, table));
  follow();
}
