// What keys and clicks do. No letter or digit is a command, since it may be a class's name.

import { answer, skip, undo } from "./answers.js";
import { classOfKey, firstMatch, hasSearch } from "./choices.js";
import { $ } from "./dom.js";
import { say } from "./messages.js";
import { back } from "./screens.js";
import { isRepeatedClick, isStrayKey } from "./slips.js";
import { state } from "./state.js";

export function listenForKeysAndClicks() {
  // The second half of a double click may land on any button of the next screen.
  document.addEventListener("click", dropRepeatedClick, { capture: true });
  document.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    const action = actionOf(event);
    const pressesButton = event.target.tagName === "BUTTON" && ["Enter", " "].includes(event.key);
    if (isStrayKey(event) && (action || pressesButton)) {
      event.preventDefault();
    } else if (action) {
      event.preventDefault();
      action();
    } else if (startsSearch(event)) {
      // The letter or the digit then lands in the box.
      $(state.review.numbers ? "number" : "search").focus();
    }
  });
}

function dropRepeatedClick(event) {
  const pressed = event.target.closest("button");
  if (isRepeatedClick(event) && pressed) {
    event.preventDefault();
    event.stopPropagation();
  }
  // After a click, Space must answer the row and not press that button again.
  if (event.detail) pressed?.blur();
}

// Returns the function that a key calls, or null if the browser is to handle the key.
function actionOf(event) {
  const { key, target } = event;
  const card = state.card;
  if (target.tagName === "INPUT" && !(target === $("search") && !target.value)) {
    return card && actionInBox(event);
  }
  if (hasModifier(event)) {
    const isUndo = key.toLowerCase() === "z" && !event.shiftKey && !event.altKey;
    return isUndo ? undo : null;
  }
  if (target === $("undo") && key === " ") return () => say("To undo, press Enter.");
  if (!card || (target.tagName === "BUTTON" && ["Enter", " "].includes(key))) return null;

  if (key === " ") return () => answer(card.given);
  // In the search box, Enter is meant for a name, even if that has been deleted.
  if (key === "Enter" && "other" in card && target !== $("search")) {
    return () => answer(card.other);
  }
  if (key === "ArrowRight") return skip;
  if (key === "Escape") return target === $("search") ? () => $("row").focus() : back;
  if (key === "#") return () => $("comment").focus();
  if (key.length > 1 || hasSearch()) return null;
  const index = classOfKey(key);
  return index < 0 ? () => say(`No class has the key ${key}.`) : () => answer(index);
}

function actionInBox({ key, target }) {
  if (key === "Enter" && target === $("number")) return () => $("typing").requestSubmit();
  if (key === "Enter" && target === $("search")) {
    return () => firstMatch() !== undefined && answer(firstMatch());
  }
  return key === "Enter" || key === "Escape" ? () => $("row").focus() : null;
}

function startsSearch(event) {
  const isTyped = /^\S$/u.test(event.key) && !hasModifier(event);
  return isTyped && event.target.tagName !== "INPUT" && state.card && hasSearch();
}

// Some keyboards type characters such as # with AltGr, which also reports Ctrl and Alt.
function hasModifier(event) {
  return !event.getModifierState("AltGraph") && (event.ctrlKey || event.metaKey || event.altKey);
}
