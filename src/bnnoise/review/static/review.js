// The review page starts here. screens.js moves between its screens, answers.js sends the answers,
// and input.js says what each key does. The other modules each draw one part of the page.

import { answer, poll, skip, undo } from "./answers.js";
import { setUpChoices } from "./choices.js";
import { $ } from "./dom.js";
import { listenForKeysAndClicks } from "./input.js";
import { rememberedName } from "./memory.js";
import { setUpNumbers } from "./numbers.js";
import { GOALS } from "./progress.js";
import { back, begin, openGoal, openList, save, welcome } from "./screens.js";
import { place, send, state } from "./state.js";

const POLL_MILLISECONDS = 3000;

async function load() {
  const goal = new URLSearchParams(location.search).get("goal");
  if (Object.hasOwn(GOALS, goal)) place.goal = goal;
  const review = await send("progress");
  if (!review) return;
  place.identity = review.identity;
  Object.assign(state, { review, serverName: review.reviewer });
  document.title = $("title").textContent = `Review: ${review.table}`;
  if (review.numbers) setUpNumbers(review.numbers, answer);
  else setUpChoices(review.classes, answer);
  const name = rememberedName(state.serverName);
  if (name === null) welcome();
  else await begin(name, place.goal);
}

for (const goal of Object.keys(GOALS)) $(goal).onclick = () => openGoal(goal);
for (const list of ["history", "disagreements"]) $(list).onclick = () => openList(list);
$("show-skipped").onclick = () => openGoal(place.goal, "skipped");
$("who").onclick = welcome;
$("back").onclick = back;
$("skip").onclick = skip;
$("undo").onclick = undo;
$("save").onclick = save;
listenForKeysAndClicks();
document.addEventListener("visibilitychange", poll);
setInterval(poll, POLL_MILLISECONDS);
load();
