// Names are bytes. In URLs they are percent-encoded.
/** @import {Bytes} from "./types.js" */

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** @param {Bytes} value */
export function bytesOf(value) {
  return typeof value === "string" ? new TextEncoder().encode(value) : fromLatin1(atob(value.b64));
}

/** For forms and comparisons. Bytes that are not UTF-8 are replaced. @param {Bytes} value */
export const textOf = (value) => (typeof value === "string" ? value : new TextDecoder().decode(bytesOf(value)));

/** @param {string} text */
const fromLatin1 = (text) => Uint8Array.from(text, (char) => char.charCodeAt(0));

/** @param {number} byte */
export const hex = (byte) => byte.toString(16).padStart(2, "0");

/** @param {Bytes} name */
export function encode(name) {
  const safe = (/** @type {number} */ byte) => /[\w.-]/.test(String.fromCharCode(byte));
  return Array.from(bytesOf(name), (byte) => (safe(byte) ? String.fromCharCode(byte) : `%${hex(byte)}`)).join("");
}

/**
 * @param {string} segment of a URL, and so ASCII
 * @returns {Bytes}
 */
export function decode(segment) {
  const latin1 = segment.replace(/%([0-9a-f]{2})/gi, (_, digits) => String.fromCharCode(parseInt(digits, 16)));
  try {
    return utf8.decode(fromLatin1(latin1));
  } catch {
    return { b64: btoa(latin1) };
  }
}

/** @param {Bytes} stream */
export const streamPath = (stream) => `streams/${encode(stream)}`;

/** @param {Bytes} stream @param {Bytes} group */
export const groupPath = (stream, group) => `${streamPath(stream)}/groups/${encode(group)}`;
