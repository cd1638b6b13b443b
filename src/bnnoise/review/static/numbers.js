// What the page shows for a numeric target: a button that confirms the value, and a box for another.

import { $, button, element, labelName, showText, useDecimalMark } from "./dom.js";

let onAnswer = null;

// `numbers` has the table's `decimal` mark and the `tolerance`.
export function setUpNumbers({ decimal, tolerance }, answer) {
  onAnswer = answer;
  useDecimalMark(decimal === "comma" ? "," : ".");
  $("typing").hidden = false;
  $("other").hidden = true;
  $("similar-title").textContent = "Similar rows, and their values";
  $("wrong").textContent = "The value is wrong, but I don’t know the true one";
  $("wrong").onclick = () => answer("wrong");
  const rule = `A value counts as wrong if it is more than ${tolerance} from yours.`;
  showText("tolerance", tolerance === "0" ? "" : rule);
  // The server reads the text, as it reads the numbers on a sheet.
  $("typing").onsubmit = (event) => {
    event.preventDefault();
    const typed = $("number").value.trim();
    if (typed) answer(typed);
  };
}

export function showNumberChoices(card) {
  const name = element("span", "name", labelName(card.given, []));
  const tag = element("small", "", "is right ", element("kbd", "", "Space"));
  const confirm = button("given", () => onAnswer(card.given), name, tag);
  confirm.classList.toggle("own", card.own?.answer === card.given);
  $("classes").replaceChildren(confirm);
  $("number").value = "";
}

// An expected value is only an estimate, so no key or button takes it as the answer.
export function numberHint(card) {
  const parts = ["Value ", element("b", "label given", labelName(card.given, []))];
  if ("expected" in card) {
    const usual = `Such rows usually have ${card.usual}. ${card.hint}`;
    parts.push(" Expected about ", element("b", "label suggested", card.expected));
    parts.push(" ", element("span", "note", usual));
  }
  return parts;
}
