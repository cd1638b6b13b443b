// The lists: the reviewer's last answers, all of their answers, and the disagreements.

import { $, answerName, button, element, whole } from "./dom.js";
import { thumbnail } from "./images.js";

const LISTS = {
  history: {
    title: "My answers",
    note: "The newest come first. Open one to change it; the others stay as they are.",
    empty: "You have given no answer yet.",
    details: ownDetails,
  },
  disagreements: {
    title: "Disagreements",
    note: "Open a row to settle it. Until then the majority counts, and a tie counts as no answer.",
    empty:
      "Reviewers disagree on no row. Disagreements show when someone checks another’s answers.",
    details: disputeDetails,
  },
};

// `page` has the functions `reopen` (a row's number) and `turnTo` (the start of another page).
export function showList(name, list, classes, page) {
  const { title, note, empty, details } = LISTS[name];
  const { items, start, total, page_length: length } = list;
  $("list-title").textContent = title;
  $("list-note").textContent = total ? note : empty;
  $("items").replaceChildren(
    ...items.map((item) => {
      const parts = [
        rowName(item),
        ...details(item, classes),
        element("span", "preview", item.preview),
      ];
      if (item.has_image) parts.unshift(thumbnail(item.row));
      return element(
        "li",
        "",
        button("", () => page.reopen(item.row), ...parts),
      );
    }),
  );
  $("pages").hidden = total <= length;
  $("range").textContent =
    `${whole(start + 1)} to ${whole(start + items.length)} of ${whole(total)}`;
  $("previous").disabled = start === 0;
  $("next").disabled = start + length >= total;
  $("previous").onclick = () => page.turnTo(start - length);
  $("next").onclick = () => page.turnTo(start + length);
}

export function showRecent(items, classes, reopen) {
  $("recent").hidden = items.length === 0;
  $("recent-rows").replaceChildren(
    ...items.map((item) =>
      element(
        "li",
        "",
        button("", () => reopen(item.row), rowName(item), verdict(item, classes)),
      ),
    ),
  );
}

export function opinionList(opinions, classes) {
  return element(
    "span",
    "opinions",
    ...opinions.map(({ reviewer, answer, comment }) => {
      const name = element("b", "", answerName(answer, classes));
      const line = element("span", "", `${reviewer || "No name"}: `, name);
      if (comment) line.append(" ", element("q", "", comment));
      return line;
    }),
  );
}

const rowName = (item) => element("span", "number", `Row ${whole(item.row)}`);

function verdict({ given, answer }, classes) {
  const name = answerName(answer, classes);
  if (answer === null) return element("span", "verdict skipped", name);
  const same = classes.length ? " as labelled" : " as given";
  const how = answer === given ? same : ` in place of ${answerName(given, classes)}`;
  const kind = answer === given ? "verdict" : "verdict corrected";
  return element("span", kind, element("b", "", name), element("small", "", how));
}

function ownDetails(item, classes) {
  const line = verdict(item, classes);
  if (item.comment) line.append(" ", element("q", "", item.comment));
  const style = { dateStyle: "medium", timeStyle: "short" };
  const time = item.time ? new Date(item.time).toLocaleString(undefined, style) : "";
  return [line, element("small", "aside", time)];
}

function disputeDetails({ opinions, disputed }, classes) {
  const hidden = element("span", "note", "The answers show once you have given your own.");
  const status = element(
    "small",
    disputed ? "aside open" : "aside",
    disputed ? "open" : "majority",
  );
  return [opinions ? opinionList(opinions, classes) : hidden, status];
}
