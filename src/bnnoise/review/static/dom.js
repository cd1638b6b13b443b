// Making elements and wording numbers. Text only ever becomes a text node, never markup.

export const $ = (id) => document.getElementById(id);

// Each child is an element or a text.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function button(className, onClick, ...children) {
  const made = element("button", className, ...children);
  made.onclick = onClick;
  return made;
}

// Sets an element's text, and hides the element if there is none.
export function showText(id, text) {
  $(id).textContent = text;
  $(id).hidden = !text;
}

export const whole = (count) => count.toLocaleString("en");
export const percent = (share) => `${(100 * share).toFixed(share && share < 0.001 ? 2 : 1)}%`;
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

let decimalMark = ".";
export const useDecimalMark = (mark) => (decimalMark = mark);

// Narrow spaces group a large number's digits, since a comma could be read as a decimal mark.
function numberText(number) {
  const [before, ...after] = String(number).split(".");
  const grouped = Math.abs(number) < 1e4 ? before : before.replace(/\B(?=(\d{3})+$)/g, "\u202f");
  return [grouped, ...after].join(decimalMark);
}

// A label is the index of a class. A numeric target has no classes, and its labels are numbers.
export function labelName(label, classes) {
  if (classes.length === 0) return numberText(label);
  return classes[label] ?? "a class that the table no longer has";
}

// An answer is a label, null for a skip, or "wrong".
export function answerName(answer, classes) {
  if (answer === null) return "skipped";
  if (answer === "wrong") return `wrong, ${classes.length ? "class" : "value"} unknown`;
  return labelName(answer, classes);
}
