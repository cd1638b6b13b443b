// The row in view: its content and, if the server sent any, the reasons to suspect its label.

import { showChoices } from "./choices.js";
import { $, answerName, element, showText, whole } from "./dom.js";
import { showImage } from "./images.js";
import { opinionList } from "./lists.js";
import { numberHint, showNumberChoices } from "./numbers.js";
import { markWords, showReasons } from "./reasons.js";

// More columns than this stand side by side.
const MOST_IN_ONE_LIST = 8;

// `isReopened` says that the row comes from a list, and not from the goal's queue.
export function showCard(card, review, isReopened) {
  const { classes } = review;
  $("row").textContent = `Row ${whole(card.row)}`;
  $("hint").replaceChildren(...hint(card, classes));
  $("banner-text").replaceChildren(...banner(card, classes, isReopened));
  $("banner").hidden = !$("banner-text").hasChildNodes();
  $("back").hidden = !isReopened;
  $("skip").hidden = isReopened;
  $("question").textContent = card.opinions
    ? `Settle it: what is the true ${review.target}?`
    : `What is the true ${review.target}?`;
  $("comment").value = card.own?.comment ?? "";
  const where = review.where.join("; ");
  showText("where", where && "similar" in card ? `Mistakes concentrate where ${where}.` : "");
  showImage(card, classes);
  showContent(card);
  showReasons(card, classes);
  if (review.numbers) showNumberChoices(card);
  else showChoices(card);
}

function hint(card, classes) {
  const parts = classes.length
    ? ["Labelled ", element("b", "label given", classes[card.given])]
    : numberHint(card);
  if ("other" in card) {
    parts.push(" Suggested ", element("b", "label suggested", classes[card.other]));
  }
  if ("chance" in card) {
    const chance = Math.max(1, Math.min(99, Math.round(100 * card.chance)));
    const noun = classes.length ? "label" : "value";
    parts.push(" ", element("span", "note", `The ${noun} is ${chance}% likely to be wrong.`));
  }
  return parts;
}

function banner(card, classes, isReopened) {
  if (card.opinions) {
    return [
      "Reviewers disagree. Your choice is the last word.",
      opinionList(card.opinions, classes),
    ];
  }
  if (card.own?.answer === null) return ["You skipped this row earlier. Can you answer it now?"];
  if (card.own) {
    const name = element("b", "", answerName(card.own.answer, classes));
    return ["You answered ", name, ". Choose again to change it. Your other answers stay."];
  }
  return isReopened ? ["Give your own answer first. The other answers show afterwards."] : [];
}

function showContent(card) {
  const isText = ([name]) => card.text_columns.includes(name);
  const texts = card.cells.filter(isText).map(([name, text]) => {
    const prose = element("p", "prose", ...markWords(text, name, card));
    prose.dir = "auto";
    return element("div", "", element("h3", "", name), prose);
  });
  $("texts").replaceChildren(...texts);

  const cells = card.cells
    .filter((cell) => !isText(cell))
    .map(([name, text]) => {
      const isReason = card.reasons?.some((reason) => reason.column === name);
      const isWrong = card.wrong_cells.some((cell) => cell.column === name);
      const value = isWrong ? element("mark", "", text || "empty") : text;
      const pair = [element("dt", "", name), element("dd", "", value)];
      return element("div", isReason ? "reason" : "", ...pair);
    });
  $("cells").replaceChildren(...cells);
  $("cells").classList.toggle("many", cells.length > MOST_IN_ONE_LIST);

  const notes = card.wrong_cells.map(({ column, reason }) =>
    element("li", "", element("b", "", column), ` is probably wrong. ${reason}`),
  );
  $("wrong-cells").replaceChildren(...notes);
}
