// The pieces that views are made of.
import { el } from "./dom.js";
import { duration, size } from "./format.js";
import { groupPath, streamPath } from "./names.js";
import { name } from "./text.js";
/** @import {Child} from "./dom.js" */
/** @import {Bytes} from "./types.js" */
/** @typedef {"good" | "info" | "warn" | "bad" | "plain"} Tone */

export const stack = () => el("div", { class: "stack" });

/** @param {Child[]} children */
export const bar = (...children) => el("div", { class: "bar" }, ...children);

/** @param {Child} title @param {Child[]} controls @param {Child[]} body */
export const card = (title, controls, ...body) =>
  el("section", { class: "card" }, bar(el("h2", {}, title), ...controls), ...body);

/** @param {Child[]} text */
export const empty = (...text) => el("p", { class: "empty" }, ...text);

/** @param {Child[]} text */
export const muted = (...text) => el("span", { class: "muted" }, ...text);

/** @param {string} text */
export const id = (text) => el("span", { class: "id" }, text);

/** @param {Tone} tone @param {Child} text */
export const badge = (tone, text) => el("span", { class: `badge ${tone}` }, text);

/** @param {Tone} tone @param {string} title @param {Child[]} text */
export const notice = (tone, title, ...text) => el("p", { class: `notice ${tone}` }, el("strong", {}, title), " ", ...text);

/** @param {string} label @param {() => void} onclick */
export const button = (label, onclick, kind = "") => el("button", { type: "button", class: kind, onclick }, label);

/** @param {string} path @param {Child} label */
export const link = (path, label) => el("a", { href: `#/${path}` }, label);

/** @param {Bytes} stream */
export const streamLink = (stream) => link(streamPath(stream), name(stream));

/** @param {Bytes} stream @param {Bytes} group */
export const groupLink = (stream, group) => link(groupPath(stream, group), name(group));

/** @param {Bytes} stream @param {string} at */
export const entryLink = (stream, at) => link(`${streamPath(stream)}/entries?at=${encodeURIComponent(at)}`, id(at));

/** @param {Child} title @param {Child[]} parents */
export const heading = (title, ...parents) =>
  el("header", {}, parents.length > 0 && el("nav", { class: "crumbs", "aria-label": "Path" }, ...parents), el("h1", {}, title));

/** Adds a place for buttons to a heading. Nothing that a refresh changes is above it. @param {Element} header */
export const actionBar = (header) => header.appendChild(el("div", { class: "actions" }));

/** @param {[label: string, path: string][]} links @param {string} current */
export const tabLinks = (links, current) =>
  links.map(([label, path]) => el("a", { href: `#/${path}`, "aria-current": label === current && "page" }, label));

/** @param {[label: string, figure: Child, note?: Child][]} figures */
export function tiles(...figures) {
  const all = figures.map(([label, figure, note]) =>
    el("div", {}, el("dt", {}, label), el("dd", {}, figure, note && el("small", {}, note))),
  );
  return el("dl", { class: "tiles" }, ...all);
}

/** @param {string[]} titles A leading # marks a column of numbers. @param {Child[][]} rows @param {Child} ifEmpty */
export function table(titles, rows, ifEmpty) {
  if (rows.length === 0) return empty(ifEmpty);
  const aligned = (/** @type {number} */ i) => ({ class: titles[i].startsWith("#") && "number" });
  const head = el("tr", {}, ...titles.map((title, i) => el("th", { scope: "col", ...aligned(i) }, title.replace("#", ""))));
  const body = rows.map((cells) => el("tr", {}, ...cells.map((cell, i) => el("td", { ...aligned(i), "data-label": titles[i].replace("#", "") }, cell))));
  return el("div", { class: "scroll" }, el("table", { class: "rows" }, el("thead", {}, head), el("tbody", {}, ...body)));
}

/** Settings under the names that broker.yaml has for them. Those that are off are left out. @param {object} settings */
export function facts(settings) {
  const items = Object.entries(settings).flatMap(([key, setting]) => {
    const values = [setting].flat().filter((v) => v || Array.isArray(setting));
    const shown = values.flatMap((v, i) => [i > 0 && ", ", settingText(key, v)]);
    return values.length ? el("div", {}, el("dt", {}, key), el("dd", {}, ...shown)) : [];
  });
  return el("dl", { class: "facts" }, ...items);
}

/** @param {string} key @param {any} setting */
function settingText(key, setting) {
  if (typeof setting !== "number") return name(setting.b64 ? setting : String(setting));
  if (/(_wait|_age|_expiry|backoff)$/.test(key)) return duration(setting);
  return key.endsWith("bytes") ? size(setting) : setting.toLocaleString("en");
}
