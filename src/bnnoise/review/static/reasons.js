// Why a row is suspect: its telling columns and words, and the rows that are most like it.

import { $, element, whole } from "./dom.js";

export function showReasons(card, classes) {
  const { reasons = [], similar = [] } = card;
  const [given, other] = [classes[card.given], classes[card.other] ?? ""];
  $("reasons").hidden = !("other" in card) || ("image" in card && reasons.length === 0);
  $("reasons-title").textContent = reasons.length
    ? `Why it may be ${other}`
    : `No single column or word points to ${other}.`;
  const titles = ["This row", `Typical of ${given}`, `Typical of ${other}`];
  const head = element("tr", "", ...titles.map((title) => element("th", "", title)));
  $("reasons-table").hidden = reasons.length === 0;
  $("reasons-head").replaceChildren(head);
  $("reasons-body").replaceChildren(...reasons.map((reason) => reasonLine(reason, card)));
  $("similar").hidden = similar.length === 0;
  $("similar-rows").replaceChildren(...similar.map((row) => similarLine(row, card, classes)));
}

function reasonLine({ column, value, typical_of_given, typical_of_suggested }, card) {
  const cell = element("th", "", element("b", "", value));
  cell.scope = "row";
  // The words of a row's only text need no column's name.
  if (card.text_columns.length !== 1 || card.text_columns[0] !== column) {
    cell.prepend(element("span", "column", column), " ");
  }
  return element("tr", "", cell, typicalCell(typical_of_given), typicalCell(typical_of_suggested));
}

// In "20.6 (16.2 to 26.2)", the range is set smaller.
function typicalCell(text) {
  const [, main, brackets] = text.match(/^(.*) (\([^()]* to [^()]*\))$/) ?? [text, text, ""];
  return element("td", "", main, " ", element("small", "", brackets));
}

function similarLine({ row, label, content }, card, classes) {
  const words = element("span", "", content, " ", element("small", "", `(row\u00a0${whole(row)})`));
  return element("li", "", labelOf(label, card, classes), words);
}

// Another row's label, in the colour of the card's given or suggested class if it is one of them.
export function labelOf(label, card, classes) {
  const kind = new Map([
    [classes[card.given], "given"],
    [classes[card.other], "suggested"],
  ]);
  return element("b", `label ${kind.get(label) ?? ""}`, label);
}

// Returns a cell's text in pieces, with the words that are reasons marked.
export function markWords(text, column, card) {
  const words = (card.reasons ?? []).filter((reason) => reason.column === column && reason.value);
  if (words.length === 0) return [text];
  const patterns = words.map((reason) => reason.value).sort((a, b) => b.length - a.length);
  const anyWord = new RegExp(`(${patterns.map(wordPattern).join("|")})`, "iu");
  // Splitting on a group puts the matches at the odd indices.
  return text
    .split(anyWord)
    .map((piece, index) => (index % 2 ? element("mark", "", piece) : piece));
}

// These scripts put no space between words, so a word may begin and end anywhere.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u;
const LETTER = "[\\p{L}\\p{M}\\p{N}]";

function wordPattern(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  return UNSPACED.test(word) ? literal : `(?<!${LETTER})${literal}(?!${LETTER})`;
}
