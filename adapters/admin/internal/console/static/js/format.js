const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number | undefined} n a second */
export const rate = (n) => (n === undefined ? "–" : `${n < 10 ? Number(n.toFixed(1)) : count(n)}/s`);

/** @param {number} n @param {string} one @param {string} many */
export const plural = (n, one, many) => `${count(n)} ${n === 1 ? one : many}`;

/** @param {number} n */
export const entries = (n) => plural(n, "entry", "entries");

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  const [s, min, h, d] = [1000, 60_000, 3_600_000, 86_400_000].map((unit) => Math.floor(ms / unit));
  const and = (/** @type {number} */ n, /** @type {string} */ unit) => (n ? ` ${n} ${unit}` : "");
  if (d) return `${d} d${and(h % 24, "h")}`;
  if (h) return `${h} h${and(min % 60, "min")}`;
  if (min) return `${min} min${and(s % 60, "s")}`;
  return s ? `${s} s` : `${Math.round(ms)} ms`;
}

/** Local time with its zone, such as "2026-03-01 14:05:09 +03:30". Swedish writes the rest as ISO 8601 does. @param {Date} date */
export function time(date) {
  const east = -date.getTimezoneOffset();
  const offset = new Date(Math.abs(east) * 60_000).toISOString().slice(11, 16);
  return `${date.toLocaleString("sv")} ${east === 0 ? "UTC" : (east > 0 ? "+" : "-") + offset}`;
}

/** The time in an ID, unless it was plainly not made from a clock. @param {string} id */
export function timeOfId(id) {
  const ms = parseInt(id, 10);
  return ms > 1e12 && ms < 1e13 ? time(new Date(ms)) : "";
}

/** What position accepts, in words for a hint or an error. */
export const POSITIONS = "an ID, a time such as 2026-03-01 14:05, an age such as 5m, beginning or end";

/**
 * Turns a place in a stream, as a user types it, into what the API takes. A time without a zone is local.
 * @param {string} typed @param {boolean} upper takes the end of the day, minute or second that was typed
 * @returns {string | undefined} nothing if it is none of POSITIONS
 */
export function position(typed, upper = false) {
  const text = typed.trim().toLowerCase();
  if (/^(\d{1,20}(-\d{1,20})?|beginning|end)$/.test(text)) return text;
  if (/^(\d+(\.\d+)? ?(ms|s|min|m|h|d) ?)+$/.test(text)) return text.replaceAll("min", "m").replaceAll(" ", "");

  const [, day, clock = "", zone = ""] =
    text.match(/^(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(z|utc|[+-]\d\d:?\d\d)?)?$/) ?? [];
  const rest = clock.includes(".") ? "" : (upper ? "23:59:59.999" : "00:00:00").slice(clock.length);
  const date = new Date(`${day}T${clock}${rest}${zone.replace(/z|utc/, "Z").replace(/(\d\d)(\d\d)/, "$1:$2")}`);
  const exists = new Date(`${day}T00:00Z`).toJSON()?.startsWith(day); // Date takes 30 February for a day in March
  return (exists && date.toJSON()) || undefined;
}
