// Tells the invisible characters that writing needs from those that can deceive, and finds where text may be cut.

const pictograph = String.raw`\p{Extended_Pictographic}[\ufe0e\ufe0f]?\p{Emoji_Modifier}?`;
const joiningLetter = String.raw`(?=\p{L})[\u0600-\u0dff\u1000-\u109f\u1780-\u17ff]`; // Arabic to Sinhala, Myanmar, Khmer
const tags = (/** @type {string} */ code) => String.fromCodePoint(...Array.from(code, (char) => 0xe0000 + char.charCodeAt(0)));

const needed = [
  String.raw`\u{1f3f4}(?:${["gbeng", "gbsct", "gbwls"].map(tags).join("|")})\u{e007f}`, // other tags would hide text
  String.raw`${pictograph}(?:\u200d${pictograph})*`,
  String.raw`[\d#*]\ufe0f\u20e3`, // a keycap
  String.raw`[\u200c\u200d](?<=[\p{L}\p{M}\p{N}].)(?=${joiningLetter})`, // within a word, as in Persian
  String.raw`[\u200c\u200d](?<=(?=\p{M})[\u0900-\u0dff].)`, // after an Indic vowel sign or virama, which may end a word
].join("|");

// Controls, direction marks, line separators, and whatever else takes no room. Also accents piled more than 30 high,
// which a browser is very slow to lay out.
const invisible = String.raw`([\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]|\p{M}(?<=\p{M}{31}))`;

const inOneLine = new RegExp(`${needed}|${invisible}`, "gu");
const inLines = new RegExp(String.raw`${needed}|\t|\r?\n(?!$)|${invisible}`, "gu"); // a final line break would not show

/**
 * Splits text into parts, of which those at odd indexes are invisible and must be marked.
 * @param {string} text @param {boolean} keepLines leaves line breaks and tabs unmarked
 */
export function splitInvisible(text, keepLines) {
  const parts = [];
  let done = 0;
  for (const { 1: char, index } of text.matchAll(keepLines ? inLines : inOneLine)) {
    if (!char) continue;
    if (index === done && parts.length > 0) parts[parts.length - 1] += char;
    else parts.push(text.slice(done, index), char);
    done = index + char.length;
  }
  return [...parts, text.slice(done)];
}

const REACH = 32; // how far a cut moves back
const segmenters = [new Intl.Segmenter("en", { granularity: "word" }), new Intl.Segmenter("en", { granularity: "grapheme" })];

/** At most length UTF-16 units of text. It ends between words if it can, and else between characters. @param {string} text @param {number} length */
export function head(text, length) {
  if (text.length <= length) return text;
  const from = Math.max(0, length - 8 * REACH);
  const near = text.slice(from, length + REACH);
  const ends = segmenters.map((segmenter) => from + (segmenter.segment(near).containing(length - from)?.index ?? 0));
  const end = ends.find((index) => index > Math.max(0, length - REACH)) ?? length;
  return text.slice(0, end).replace(/[\ud800-\udbff\u200c]$/, "");
}
