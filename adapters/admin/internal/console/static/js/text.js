// Shows bytes that anyone may have written, so that they cannot pass for anything else.
import { copyButton } from "./copy.js";
import { el } from "./dom.js";
import { count, size } from "./format.js";
import { isJSON, tokens } from "./json.js";
import { bytesOf, hex } from "./names.js";
import { head, splitInvisible } from "./unicode.js";
/** @import {Bytes} from "./types.js" */

const NAME_CUT = 80;
const VALUE_CUT = 300;
const BLOCK_CUT = 1500; // of a value with several lines
const BLOCK_LINES = 16;
const MAX_STEP = 50_000;
const MAX_STEP_MARKS = 1000; // each is an element, which is slow to lay out

/** @type {Record<string, string>} */
const familiar = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** @param {string} char */
function escapeChar(char) {
  const code = char.codePointAt(0) ?? 0;
  return familiar[char] ?? (code < 0x80 ? `\\x${hex(code)}` : `\\u{${code.toString(16)}}`);
}

/** @param {string} escaped */
const mark = (escaped) => el("span", { class: "escape", dir: "ltr" }, escaped);

/** A bdi works out its direction again for each child that is added, so many parts go into it as one. @param {(Node | string)[]} parts */
function isolated(parts) {
  const all = el("span");
  for (const part of parts) all.append(part);
  return el("bdi", { class: "text" }, parts.length === 1 ? parts[0] : all);
}

/** Text in its own direction, which cannot reorder what is around it. @param {string} text */
function visible(text, keepLines = false) {
  const parts = splitInvisible(text, keepLines);
  return isolated(parts.map((part, i) => (i % 2 ? mark(Array.from(part, escapeChar).join("")) : part)));
}

/** JSON, or its start. A string is shown as it is written, and goes on in a new line after each \n. @param {string} text */
function indented(text) {
  const shown = el("span", { class: "text", dir: "ltr" });
  let plain = "";
  for (const { token, space, indent } of tokens(text)) {
    plain += space;
    if (!token.startsWith('"') || /^[ -[\]-~]*$/.test(token)) { // ASCII without an escape needs no element
      plain += token;
      continue;
    }
    const [, inside, quote] = token.match(/^"(.*?)("?)$/s) ?? [];
    shown.append(`${plain}"`);
    for (const [line, end] of inside.matchAll(/(?:[^\\]+|\\[^n])*(\\n|\\?$)/g)) {
      shown.append(visible(line.slice(0, line.length - end.length)));
      if (end) shown.append(el("span", { "data-break": `\n${indent}  ` }, end));
    }
    plain = quote;
  }
  shown.append(plain);
  return shown;
}

/** @param {{b64: string}} binary @param {number} length */
const headBytes = ({ b64 }, length) => bytesOf({ b64: b64.slice(0, Math.ceil(length / 3) * 4) }).subarray(0, length);

/** @param {Bytes} value in bytes if it is binary, and otherwise in UTF-16 units */
const lengthOf = (value) => (typeof value === "string" ? value.length : (value.b64.replace(/=+$/, "").length * 3) >> 2);

/**
 * A name or a message. In one that is not UTF-8, the bytes beyond printable ASCII are escaped.
 * @param {Bytes} value
 */
export function name(value, cut = NAME_CUT) {
  const byteText = (/** @type {number} */ byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : mark(`\\x${hex(byte)}`));
  const shown = typeof value === "string" ? visible(head(value, cut)) : isolated(Array.from(headBytes(value, cut), byteText));
  if (value === "") shown.append(mark("empty"));
  if (lengthOf(value) > cut) shown.append(mark("…"));
  return shown;
}

/** @param {string} text */
export const message = (text) => name(text, 1000);

/** How much more a press of "Show more" adds. @param {Bytes} bytes @param {number} end of what is shown */
function stepFrom(bytes, end) {
  const step = Math.min(Math.max(end, VALUE_CUT) * 30, MAX_STEP);
  if (typeof bytes !== "string") return step;
  const parts = splitInvisible(bytes.slice(end, end + step), true);
  return parts.slice(0, 2 * MAX_STEP_MARKS).join("").length;
}

/**
 * Shows the start of something long, and more of it at each press of a button. Not for parts that are updated.
 * @param {Bytes} bytes @param {number} cut @param {(part: string, cut: number) => Node} show gets the part if it is text
 */
function expandable(bytes, cut, show) {
  const [length, isText] = [lengthOf(bytes), typeof bytes === "string"];
  const shown = el("span");
  const more = el("button", { class: "more" });
  const whole = el("span", {}, shown, length > cut && more);
  const showUpTo = (/** @type {number} */ end) => {
    const part = typeof bytes === "string" ? head(bytes, end) : "";
    const left = isText ? `${count(length - part.length)} characters` : `${count(length - end)} bytes`;
    shown.replaceChildren(show(part, end));
    more.textContent = end < length ? `Show more (${left} left)` : "Show less";
    more.onclick = () => showUpTo(end < length ? end + stepFrom(bytes, end) : cut);
  };
  showUpTo(cut);
  return whole;
}

/** @param {Bytes} value */
export const fullName = (value) => expandable(value, NAME_CUT, (_, cut) => name(value, cut));

/** A field's value. It keeps its lines, JSON is indented, and binary is shown in hexadecimal. @param {Bytes} bytes */
export function value(bytes) {
  if (typeof bytes !== "string") {
    return expandable(bytes, VALUE_CUT / 6, (_, cut) =>
      el("span", {}, mark(`binary, ${size(lengthOf(bytes))}`), " ", Array.from(headBytes(bytes, cut), hex).join(" ")),
    );
  }
  const [json, start] = [isJSON(bytes), bytes.slice(0, BLOCK_CUT)];
  const breaks = json ? Array.from(tokens(start)).filter(({ space }) => space.startsWith("\n")) : Array.from(start.matchAll(/\r?\n(?!$)/g));
  const cut = breaks.length > 0 ? (breaks.at(BLOCK_LINES - 1)?.index ?? BLOCK_CUT) : VALUE_CUT;
  const whole = expandable(bytes, cut, (part) => {
    const shown = json ? indented(part) : visible(part, true);
    if (part !== bytes || part === "") shown.append(mark(bytes ? "…" : "empty"));
    shown.classList.toggle("block", breaks.length > 0);
    return shown;
  });
  if (breaks.length > 0) whole.prepend(el("span", { class: "corner" }, copyButton(bytes)));
  else if (json || bytes.length > NAME_CUT) whole.append(copyButton(bytes));
  return whole;
}
