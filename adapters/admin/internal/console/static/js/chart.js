import { el, svg } from "./dom.js";
import { compact, duration } from "./format.js";
import { muted } from "./parts.js";
/** @typedef {{at: number, value: number | undefined}} Point An undefined value breaks the line. */

const HOUR_MS = 3_600_000;
const SHORTER_SPANS_MS = [1, 2, 4, 10, 30].map((minutes) => minutes * 60_000); // while the history is shorter

/** The least round number, with a round half, that is no less than n. @param {number} n */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 2)));
  return power * ([2, 3, 4, 6, 8].find((step) => step * power >= n && (step * power) % 2 === 0) ?? 10);
}

/**
 * Returns each unbroken run of points as [x, y] pairs from 0 to 100.
 * @param {Point[]} points @param {number} start @param {number} span @param {number} top
 */
function runs(points, start, span, top) {
  /** @type {string[][][]} */
  const all = [[]];
  for (const { at, value } of points) {
    if (value === undefined || at < start) all.push([]);
    else all[all.length - 1].push([(at - start) / span, 1 - value / top].map((part) => (part * 100).toFixed(2)));
  }
  return all.filter((run) => run.length > 0);
}

/** A line chart of up to three series that ends now. @param {string} title @param {string} unit @param {Record<string, Point[]>} series */
export function chart(title, unit, series) {
  const points = Object.values(series).flat();
  const now = Math.max(...points.map((point) => point.at));
  const span = SHORTER_SPANS_MS.find((ms) => points.every((point) => now - point.at <= ms)) ?? HOUR_MS;
  const top = ceiling(Math.max(0, ...points.map((point) => point.value ?? 0)));

  const keys = Object.entries(series).map(([label, line], i) => {
    const last = line.at(-1)?.value;
    const figure = last === undefined ? "–" : compact(Number(last.toFixed(1)));
    return el("span", { class: `key series-${i}` }, `${label} `, el("b", {}, figure));
  });
  const lines = Object.values(series).map((line, i) => {
    const parts = runs(line, now - span, span, top);
    const area = parts.map((run) => `M${run[0][0]},100 L${run.join(" ")} V100 Z`).join(" ");
    const stroke = parts.map((run) => `M${run[0]} L${run.join(" ")}`).join(" ");
    const shade = i === 0 && svg("path", { class: "area", d: area });
    return svg("g", { class: `series-${i}` }, shade, svg("path", { class: "line", d: stroke }));
  });
  const axis = (/** @type {string} */ side, /** @type {string[]} */ labels) =>
    el("div", { class: `axis ${side}`, "aria-hidden": "true" }, ...labels.map((label) => el("span", {}, label)));

  return el(
    "figure",
    { class: "chart" },
    el("figcaption", {}, el("h2", {}, `${title} `, muted(unit)), ...keys),
    axis("y", [top, top / 2, 0].map(compact)),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title} over the last ${duration(span)}` },
      svg("path", { class: "grid", d: "M0,0 H100 M0,50 H100 M0,100 H100" }),
      ...lines.reverse(),
    ),
    axis("x", [`${duration(span)} ago`, `${duration(span / 2)} ago`, "now"]),
    points.every((point) => point.at === now) && el("p", { class: "hint" }, "No history yet"),
  );
}
