import { get } from "../api.js";
import { browser } from "../browser.js";
import { entryRow } from "../entry.js";
import { streamPath } from "../names.js";
import { streamHeading } from "./stream.js";
/** @import {Bytes, Page} from "../types.js" */

/** @param {Page} page @param {Bytes} stream */
export function entries(page, stream) {
  const { element } = browser(page, { read: (signal, query) => get(signal, `${streamPath(stream)}/entries`, query), row: entryRow });
  page.root.append(...streamHeading(stream, "Entries"), element);
}
