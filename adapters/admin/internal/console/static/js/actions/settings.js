// The fields of retention and policies, under their names in broker.yaml. The broker parses what is typed.
import { textOf } from "../names.js";
/** @import {Field} from "../dialog.js" */

const LISTS = ["subjects", "filter"];
/** @type {[string, number][]} */
const DURATIONS = [["d", 86_400_000], ["h", 3_600_000], ["m", 60_000], ["s", 1000], ["ms", 1]];
/** @type {[string, number][]} */
const SIZES = [["GiB", 2 ** 30], ["GB", 1e9], ["MiB", 2 ** 20], ["MB", 1e6], ["KiB", 1024], ["B", 1]];

/** @type {Field[]} */
export const STREAM_FIELDS = [
  { key: "subjects", hint: "What it captures, separated by commas, such as orders.>", wide: true },
  { key: "max_age", hint: "Such as 7d. Empty for no limit." },
  { key: "max_bytes", hint: "Such as 10GiB" },
  { key: "max_entries", hint: "Such as 1000000" },
  { key: "when_full", options: ["drop-oldest", "refuse"], hint: "At max_bytes or max_entries" },
  { key: "keep_unacked", options: ["false", "true"], hint: "Never drop what a group still needs" },
  { key: "drop_acked", options: ["false", "true"], hint: "Drop what is acknowledged" },
  { key: "max_per_subject", hint: "Such as 1, to keep each subject's latest entry" },
  { key: "refuse_per_subject", options: ["false", "true"], hint: "Refuse an append at max_per_subject" },
];

/** @type {Field[]} */
export const POLICY_FIELDS = [
  { key: "ack_wait", hint: "Time to acknowledge, such as 30s" },
  { key: "backoff", hint: "Waits before retries, such as 1s, 1m" },
  { key: "max_deliveries", hint: "Then the entry is given up" },
  { key: "dead_letter", hint: "The stream for given-up entries" },
  { key: "order_by", hint: "A field, or _subject" },
  { key: "max_pending", hint: "The most unacknowledged entries" },
  { key: "consumer_expiry", hint: "Removes a member idle this long" },
];

/** Writes a setting exactly, as it could be typed. @param {string} key @param {any} setting @returns {string} */
function typed(key, setting) {
  if (Array.isArray(setting)) return setting.map((item) => typed(key, item) || "0s").join(", ");
  if (typeof setting === "boolean") return String(setting);
  if (typeof setting !== "number") return textOf(setting ?? "");
  const units = /(_wait|_age|_expiry|backoff)$/.test(key) ? DURATIONS : key.endsWith("bytes") ? SIZES : [];
  const [unit, factor] = units.find(([, n]) => setting % n === 0) ?? ["", 1];
  return setting ? `${setting / factor}${unit}` : "";
}

/** @param {Field[]} fields @param {Record<string, unknown>} settings @returns {Field[]} */
export const filled = (fields, settings) => fields.map((field) => ({ ...field, value: typed(field.key, settings[field.key]) }));

/** @param {string} text */
export const commaList = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);

/**
 * Returns the values that differ from what the fields had, so that the rest keep whatever the broker has by now.
 * @param {Field[]} fields @param {Record<string, string>} values
 */
export function changesOf(fields, values) {
  const changed = fields.filter(({ key, value, options }) => values[key] !== (value || (options?.[0] ?? "")));
  return Object.fromEntries(changed.map(({ key }) => [key, LISTS.includes(key) ? commaList(values[key]) : values[key].trim() || null]));
}
