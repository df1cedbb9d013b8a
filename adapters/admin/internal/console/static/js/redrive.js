import { send } from "./api.js";
import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { count, plural } from "./format.js";
import { streamPath } from "./names.js";
import { failure } from "./poll.js";
import { readRange } from "./range.js";
import { name } from "./text.js";
/** @import {Step, Work} from "./dialog.js" */
/** @import {Bytes} from "./types.js" */
/** @typedef {{start?: string, end: string}} Span It has an end, so that entries which fail again do not go round for ever. */

const BATCH = 1000;
const WHY_SKIPPED = "An entry is skipped, and stays, if it is no dead letter, its group is gone or has it already, " +
  "or you may not write to the stream that it came from.";

/** @param {number} n */
const letters = (n) => plural(n, "dead letter", "dead letters");

/** Says how many letters there are, asks, and redrives them. @param {Bytes} stream @param {Span} span */
export const redrive = (stream, span) => ask(async () => {
  const { total } = await readRange(new AbortController().signal, stream, { ...span, count: 1 });
  if (total === 0) return { title: "Nothing to redrive", body: [el("p", {}, "What was listed has left ", name(stream), ".")] };
  return {
    title: `Redrive ${span.start ?? letters(total)}?`,
    body: [el("p", {}, total === 1 ? "It leaves " : "Each leaves ", name(stream),
      " and goes back to the group that gave it up, to be delivered again.", !span.start && ` Letters after ${span.end} stay.`)],
    confirm: "Redrive",
    run: (_, work) => run(stream, span, total, work),
  };
});

/**
 * Redrives in batches.
 * @param {Bytes} stream @param {Span} span @param {number} total @param {Work} work
 * @returns {Promise<Step>}
 */
async function run(stream, span, total, { report, signal }) {
  let [moved, skipped, start] = [0, 0, span.start];
  let error;
  try {
    do {
      report(el("progress", { max: String(total), value: String(moved + skipped), "aria-label": "Progress" }),
        el("p", {}, `Working through ${letters(total)}.`));
      const batch = await send("POST", `${streamPath(stream)}/redrive`, { start, end: span.end, count: BATCH });
      moved += batch.count;
      skipped += batch.skipped;
      start = batch.next;
    } while (start && !signal.aborted);
  } catch (caught) {
    if (moved + skipped === 0) throw caught;
    error = caught;
  }
  const body = [skipped > 0 && el("p", { class: "muted" }, WHY_SKIPPED), Boolean(error) && failure(error)];
  return { title: `${start ? "Stopped after" : "Done:"} ${count(moved)} redriven, ${count(skipped)} skipped.`, body };
}
