// Indents JSON as text. Parsing it would round numbers, reorder keys and drop repeated ones.

const MAX_DEPTH = 24; // deeper levels are indented no further

// A string, which may have been cut; an empty object or array; a number or keyword; or punctuation.
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|[{[]\s*[}\]]|[^\s"{}[\],:]+|\S/g;

/** Whether text is a JSON object or array. @param {string} text */
export function isJSON(text) {
  try {
    return /^\s*[{[]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

/**
 * Yields each token of JSON, or of its start, with its index, the white space to put before it, and its line's indentation.
 * @param {string} text
 */
export function* tokens(text) {
  let [depth, last] = [0, ""];
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    const closes = token === "}" || token === "]";
    if (closes) depth--;
    const indent = "  ".repeat(Math.min(depth, MAX_DEPTH));
    const space = closes || last === "{" || last === "[" || last === "," ? `\n${indent}` : last === ":" ? " " : "";
    yield { token: /^[{[]./s.test(token) ? token.replace(/\s/g, "") : token, index, space, indent };
    if (token === "{" || token === "[") depth++;
    last = token;
  }
}
