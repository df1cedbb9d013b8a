import { decode } from "./names.js";
import { heading, link, notice } from "./parts.js";
import { bridges } from "./views/bridges.js";
import { cluster } from "./views/cluster.js";
import { deadLetters, deadLetterStreams } from "./views/dead-letters.js";
import { entries } from "./views/entries.js";
import { find } from "./views/find.js";
import { group } from "./views/group.js";
import { groups } from "./views/groups.js";
import { overview } from "./views/overview.js";
import { stream } from "./views/stream.js";
import { streams } from "./views/streams.js";
import { tail } from "./views/tail.js";
/** @import {Bytes, Page, User} from "./types.js" */

/** @type {[pattern: string, section: string, view: (page: Page, ...names: Bytes[]) => void][]} */
const routes = [
  ["", "Status", overview],
  ["streams", "Streams", streams],
  ["streams/*", "Streams", stream],
  ["streams/*/entries", "Streams", entries],
  ["streams/*/tail", "Streams", tail],
  ["streams/*/find", "Streams", find],
  ["streams/*/groups/*", "Streams", group],
  ["groups", "Groups", groups],
  ["dead-letters", "Dead letters", deadLetterStreams],
  ["dead-letters/*", "Dead letters", deadLetters],
  ["bridges", "Bridges", bridges],
  ["cluster", "Cluster", cluster],
];

/** The sections that a user can open. @param {User} user @returns {[label: string, path: string][]} */
export function sectionsFor({ onlyMonitors, monitor, clustered }) {
  const data = !onlyMonitors;
  /** @type {Record<string, boolean>} */
  const offered = { "": true, streams: data, groups: data, "dead-letters": data, bridges: monitor, cluster: monitor && clustered };
  return routes.filter(([path]) => offered[path]).map(([path, section]) => [section, path]);
}

/** Shows the view at a path, and returns its section. @param {Page} page @param {string} path */
export function show(page, path) {
  for (const [pattern, section, view] of routes) {
    const match = path.match(`^${pattern.replaceAll("*", "([^/]*)")}$`);
    if (!match) continue;
    view(page, ...match.slice(1).map(decode));
    return section;
  }
  page.root.append(heading("No such page"), notice("warn", "Not found:", link("", "go to the front page")));
  return "Not found";
}
