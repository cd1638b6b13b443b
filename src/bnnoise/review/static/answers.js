// Giving an answer, taking it back, and hearing of answers from the reviewer's other windows.

import { request } from "./api.js";
import { $, answerName, whole } from "./dom.js";
import { notify, say } from "./messages.js";
import { openList, reopen, showQueue, showReview } from "./screens.js";
import { place, send, state } from "./state.js";

const NO_NEW_ROW = { queue: "skipped", skipped_after: null };
const ONE_NAME_EACH = "If two people review, each needs a name of their own.";
const TOO_EARLY = "Your next answer came before its row, and did not count.";

let cameTooEarly = false;

const rowName = (row) => `row ${whole(row)}`;
const nameOf = (opinion) => `“${answerName(opinion.answer, state.review.classes)}”`;
const warn = (row, text) => notify(text, { label: "Open the row", run: () => reopen(row) });

export async function answer(choice) {
  if (!state.card) return;
  // An answer during a request would be to a row that nobody has seen.
  cameTooEarly = state.isBusy;
  if (cameTooEarly) return say(TOO_EARLY);
  const { row, own: known, opinions } = state.card;
  const comment = $("comment").value.trim();
  const settles = Boolean(opinions || known?.settles);
  // Skipped rows return in the order of their numbers, so one that is skipped again is passed.
  const passed = { skipped_after: known && !state.isReopened ? row : place.skipped_after };
  const next = state.list ? NO_NEW_ROW : passed;
  const reply = await send("answer", { row, answer: choice, comment, settles, ...next });
  if (!reply) return say(`Not saved: ${rowName(row)}.`);

  Object.assign(place, passed);
  const { before, after } = reply;
  if (choice === null && after.answer !== null) {
    say(`Not skipped: ${rowName(row)} has an answer.`);
    warn(row, `Another window had answered ${rowName(row)} with ${nameOf(after)}, which stays.`);
    return carryOn(reply);
  }
  state.own.add({ row, answer: after.answer, comment, goal: place.goal, before });
  state.own.watch(row, after);
  const done =
    choice === null
      ? `Skipped ${rowName(row)} for now.`
      : `Saved ${rowName(row)} as ${nameOf(after)}.`;
  say(cameTooEarly ? `${done} ${TOO_EARLY}` : done);
  if (before && before.entry !== known?.entry) {
    const theirs = `Another window had answered ${rowName(row)} with ${nameOf(before)}.`;
    warn(row, `${theirs} Your answer here, ${nameOf(after)}, replaces it. ${ONE_NAME_EACH}`);
  }
  return carryOn(reply);
}

export function skip() {
  if (!state.isReopened) answer(null);
}

export async function undo() {
  if ($("footer").hidden) return;
  const step = state.own.last;
  if (!step) return say("This window has no answer to undo.");
  const { row, goal, before } = step;
  const reply = await send("undo", { row, answer: step.answer, restore: before, goal });
  if (!reply) return;

  place.goal = goal;
  state.own.dropLast();
  state.own.watch(row, reply.undone ? reply.after : null);
  if (!reply.undone) {
    say("Nothing was undone.");
    const since = reply.after ? `changed it to ${nameOf(reply.after)}` : "taken it back";
    warn(row, `Your answer on ${rowName(row)} was not undone: another window has ${since}.`);
  } else if (before && before.answer !== null) {
    say(`Undone: ${rowName(row)} is ${nameOf(before)} again.`);
  } else {
    say(`Undone: ${nameOf(step)} on ${rowName(row)}.`);
    state.list = null;
  }
  await carryOn(reply);
  // The comment comes back with its row, so that an undo by mistake loses no words.
  if (reply.undone && state.card?.row === row) $("comment").value = step.comment;
}

function carryOn(reply) {
  if (!state.list) return showQueue(reply);
  showReview(reply);
  return openList(state.list.name, state.list.start);
}

// Keeps the progress current, and tells this window when another has changed its answers.
// It never replaces the row in view, since a key may be on its way.
export async function poll() {
  if (document.hidden || state.isBusy || $("footer").hidden) return;
  const requests = state.requests;
  const reply = await request("progress", { ...place, entries: state.own.entries });
  // After a newer request, this reply is out of date.
  if (reply.error || state.requests !== requests) return;
  for (const { row, now } of reply.changed) {
    state.own.watch(row, null);
    if (now) {
      const theirs = `Another window has also answered ${rowName(row)}.`;
      warn(row, `${theirs} Its answer, ${nameOf(now)}, replaces yours. ${ONE_NAME_EACH}`);
    } else {
      warn(row, `Another window has taken back your answer on ${rowName(row)}.`);
    }
  }
  showReview(reply);
}
