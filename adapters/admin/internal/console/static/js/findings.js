// Shows the broker's diagnosis.
import { createStream } from "./actions/stream.js";
import { copyButton } from "./copy.js";
import { el } from "./dom.js";
import { encode, groupPath, streamPath } from "./names.js";
import { badge, button, link, muted } from "./parts.js";
import { message, name } from "./text.js";
/** @import {Tone} from "./parts.js" */
/** @import {Bytes, Diagnosis, Finding, User} from "./types.js" */

/** @type {Record<Finding["severity"], [tone: Tone, label: string]>} */
const severities = { critical: ["bad", "Critical"], warning: ["warn", "Warning"], info: ["info", "Note"], ok: ["good", "OK"] };

/** A command line to copy. @param {string} text */
export const command = (text) => el("div", { class: "command" }, el("code", {}, message(text)), copyButton(text));

/** Returns the path of the view that shows the trouble, if the user may open it. @param {Finding} finding @param {User} user */
function pathOf({ kind, stream, group, name: which }, user) {
  if (kind === "cluster") return user.monitor ? "cluster" : undefined;
  if (kind === "bridge") return user.monitor ? `bridges?bridges.filter=${encode(which ?? "")}` : undefined;
  if (user.onlyMonitors) return undefined;
  if (kind === "disk") return "streams?streams.sort=-bytes";
  if (stream === undefined) return undefined;
  if (kind === "dead_letters") return `dead-letters/${encode(stream)}`;
  return group === undefined ? streamPath(stream) : groupPath(stream, group);
}

/** @param {Finding} finding @param {User} user */
function findingItem(finding, user) {
  const { severity, kind, stream, group, title, cause, next } = finding;
  const [tone, label] = severities[severity];
  const names = [stream, group, finding.name].filter((part) => part !== undefined);
  const subject = el("span", {}, ...(names.length ? names.flatMap((part, i) => [i > 0 && " / ", name(part)]) : [kind]));
  const path = pathOf(finding, user);
  const elsewhere = path !== undefined && location.hash.split("?")[0] !== `#/${path}`;
  const capture = kind === "subject" && user.may_create && button("Create a stream for it", () => createStream(finding.name));
  return el(
    "li",
    { class: `finding ${tone}` },
    el("h3", {}, badge(tone, label), " ", message(title), " ", elsewhere ? link(path, subject) : path === undefined && muted(subject)),
    el("p", {}, message(cause)),
    severity !== "ok" && el("p", {}, muted("Next: "), message(next)),
    finding.command && command(finding.command),
    capture,
  );
}

/** @param {Finding[]} findings @param {User} user */
export const findingList = (findings, user) =>
  findings.length > 0 && el("ul", { class: "findings" }, ...findings.map((finding) => findingItem(finding, user)));

/**
 * Returns a function that gives the worst finding of a stream, or of a group, as a badge.
 * @param {Diagnosis} diagnosis
 */
export function states({ findings, omitted }) {
  /** @type {Map<string, Finding>} */
  const worst = new Map();
  for (const finding of [...findings].reverse()) {
    if (finding.stream === undefined) continue;
    worst.set(streamPath(finding.stream), finding);
    if (finding.group !== undefined) worst.set(groupPath(finding.stream, finding.group), finding);
  }
  return (/** @type {Bytes} */ stream, /** @type {Bytes | undefined} */ group = undefined) => {
    const finding = worst.get(group === undefined ? streamPath(stream) : groupPath(stream, group));
    if (finding) return badge(severities[finding.severity][0], finding.title);
    return omitted ? "–" : badge("good", "OK");
  };
}
