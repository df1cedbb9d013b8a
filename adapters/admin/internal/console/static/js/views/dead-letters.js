import { get } from "../api.js";
import { browser } from "../browser.js";
import { el, update } from "../dom.js";
import { entryRow, fieldsOf } from "../entry.js";
import { count, plural } from "../format.js";
import { encode, streamPath } from "../names.js";
import { bar, button, card, entryLink, groupLink, heading, link, muted, stack, streamLink, table } from "../parts.js";
import { poll } from "../poll.js";
import { readRange } from "../range.js";
import { redrive } from "../redrive.js";
import { fullName, name, value } from "../text.js";
/** @import {Child} from "../dom.js" */
/** @import {Bytes, DeadLetters, Entry, Page} from "../types.js" */

const ORIGIN_FIELDS = ["_origin_stream", "_origin_group", "_origin_id", "_deliveries", "_reason"];
const MAX_SOURCES = 10;
const MAX_STREAMS = 200;

/** @param {Bytes} stream @param {Bytes} group */
const source = (stream, group) => el("div", {}, streamLink(stream), muted(" / "), groupLink(stream, group));

/** @param {DeadLetters} letters */
function streamRow({ name: stream, length, from }) {
  const sources = from.slice(0, MAX_SOURCES).map((origin) => source(origin.stream, origin.group));
  const rest = from.length > MAX_SOURCES && muted(`and ${count(from.length - MAX_SOURCES)} more`);
  return [link(`dead-letters/${encode(stream)}`, name(stream)), el("div", {}, ...sources, rest), count(length)];
}

/** @param {Page} page */
export function deadLetterStreams({ root, signal }) {
  const list = stack();
  root.append(heading("Dead letters"), card("Streams that take what groups give up", [], list));
  poll(signal, list, async () => {
    /** @type {{streams: DeadLetters[]}} */
    const { streams } = await get(signal, "dead-letters");
    const cut = streams.length > MAX_STREAMS;
    if (cut) streams.sort((a, b) => b.length - a.length);
    update(
      list,
      table(["Stream", "From stream / group", "#Dead letters"], streams.slice(0, MAX_STREAMS).map(streamRow),
        "No group that you may see has a dead_letter in its policy."),
      cut && bar(muted(`These are the longest ${MAX_STREAMS} of ${count(streams.length)}.`)),
    );
  });
}

/** @param {Entry} entry @param {Child} action */
function letterRow(entry, action) {
  const fields = fieldsOf(entry);
  const last = fields.slice(-ORIGIN_FIELDS.length);
  if (!ORIGIN_FIELDS.every((key, i) => last[i]?.[0] === key)) {
    return entryRow(entry, fields, el("td", {}, muted("Not a dead letter")));
  }

  // Anyone who may write to the stream can make these up.
  const [stream, group, id, deliveries, reason] = last.map((field) => field[1]);
  const origin = el(
    "div",
    { class: "origin" },
    source(stream, group),
    typeof id === "string" && /^\d{1,20}-\d{1,20}$/.test(id) ? entryLink(stream, id) : name(id),
    el("div", {}, muted("Reason: "), value(reason)),
    el("div", {}, muted("Deliveries: "), name(deliveries)),
    action,
  );
  return entryRow(entry, fields.slice(0, -last.length), el("td", {}, origin));
}

/** The count and the list come from one read, so they always agree. @param {Page} page @param {Bytes} stream */
export function deadLetters(page, stream) {
  const total = stack();
  /** @type {string[] | undefined} */
  let rights;
  /** @type {string | undefined} The stream's last ID when its newest letters were last listed. Redrive all stops there. */
  let end;
  const mayRedrive = () => Boolean(rights?.includes("manage"));

  const letters = browser(page, {
    titles: ["Origin"],
    row: (entry) => letterRow(entry, mayRedrive() && button("Redrive", () => redrive(stream, { start: entry.id, end: entry.id }))),
    async read(signal, query) {
      const range = await readRange(signal, stream, query); // its first dead letter makes the stream
      if (range.stream.number) rights ??= (await get(signal, streamPath(stream))).rights;
      return range;
    },
    watch({ stream: { length, last_id }, top }) {
      const listed = (end = top && end ? end : last_id);
      const all = mayRedrive() && length > 0 && button("Redrive all", () => redrive(stream, { end: listed }), "primary");
      const arrived = listed !== last_id && button("Show new letters", letters.newest);
      update(total, card(plural(length, "dead letter", "dead letters"), [arrived, all]));
    },
  });
  page.root.append(heading(fullName(stream), link("dead-letters", "Dead letters")), total, letters.element);
}
