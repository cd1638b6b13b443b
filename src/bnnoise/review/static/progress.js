// The three goals: what each is for, how far it has come, and what to do at its end.

import { $, button, counted, percent, showText, whole } from "./dom.js";
import { place } from "./state.js";

export const GOALS = {
  measure: {
    title: "Measure",
    purpose: "Judge sampled rows without hints, to learn how many labels are wrong.",
  },
  fix: {
    title: "Fix",
    purpose: "Judge the most suspect rows, with the reasons, to correct the most labels.",
  },
  check: {
    title: "Check",
    purpose: "Give blind second opinions on others’ rows, to learn how often reviewers err.",
  },
};

export function showProgress(review) {
  const { done, open, planned } = review.plan;
  const total = Math.max(planned, done + open, 1);
  $("purpose").textContent = GOALS[review.goal].purpose;
  $("bar-done").style.width = percent(done / total);
  $("bar-open").style.width = percent(open / total);
  $("bar").setAttribute("aria-valuenow", done);
  $("bar").setAttribute("aria-valuemax", total);
  $("counts").textContent = counts(review);
  showText("figure", figure(review));
  $("cost").textContent = costOfSkips(review);
  $("skips").hidden = !$("cost").textContent;
  $("show-skipped").hidden = !review.own_skips;
}

function counts({ goal, plan: { done, open, planned } }) {
  if (goal === "fix") {
    if (place.queue === "all") return `${whole(done)} answered, beyond the plan`;
    const left = planned - done - open;
    return `${whole(done)} answered, ${left ? `about ${whole(left)}` : "none"} to go`;
  }
  if (done > planned) return `${whole(done)} answered, of ${whole(planned)} planned`;
  return `${whole(done)} of ${whole(planned)} answered`;
}

function figure({ goal, rate, fewest, measured, budget, numbers }) {
  if (rate && goal !== "check") {
    const interval = `95% interval ${percent(rate.low)} to ${percent(rate.high)}`;
    const narrows = goal === "measure" && measured < budget ? `; narrower at ${whole(budget)}` : "";
    const labels = numbers ? "values" : "labels";
    return `About ${percent(rate.estimate)} of the ${labels} are wrong (${interval}${narrows}).`;
  }
  if (goal !== "measure") return "";
  return `A first estimate shows after ${counted(Math.max(1, fewest - measured), "more answer")}.`;
}

function costOfSkips({ goal, plan, own_skips: own, cost_of_skips: cost }) {
  if (goal === "measure" && plan.open) {
    const rows = counted(plan.open, own === plan.open ? "skipped row" : "undecided row");
    const widen = plan.open === 1 ? "widens" : "widen";
    if (!cost) return `${rows} will widen the interval, unless answered.`;
    return `${rows} ${widen} the interval by about ${(100 * cost).toFixed(1)} points.`;
  }
  if (!own) return "";
  const lacking = goal === "fix" ? "left to the models’ guess" : "without your opinion";
  return `${counted(own, "skipped row")} ${own === 1 ? "is" : "are"} ${lacking}.`;
}

// `page` has the functions `openGoal`, `openList`, `welcome` and `save` of screens.js.
export function showEnd(review, page) {
  const { goal, queue } = place;
  const actions = [];
  const offer = (label, run) => actions.push(button(actions.length ? "" : "primary", run, label));
  const [title, text] = endWords(review, queue);
  $("done-title").textContent = title;
  $("done-text").textContent = text;

  if (goal === "check" && !review.reviewer) {
    offer("Give a name", page.welcome);
  } else {
    if (review.own_skips) {
      offer(`Answer ${counted(review.own_skips, "skipped row")}`, () =>
        page.openGoal(goal, "skipped"),
      );
    }
    if (goal === "measure" && review.unseen > 0) offer("Go on to Fix", () => page.openGoal("fix"));
    if (goal === "fix" && review.measured < review.budget && review.unseen > 0) {
      offer("Go on to Measure", () => page.openGoal("measure"));
    }
    if (goal === "check" && review.plan.done)
      offer("See the disagreements", () => page.openList("disagreements"));
    offer("Write corrected.csv", page.save);
    if (queue === "planned" && canGoOn(review)) {
      offer("Continue beyond the plan", () => page.openGoal(goal, "all"));
    }
  }
  $("done-actions").replaceChildren(...actions);
}

function canGoOn(review) {
  const { done, planned } = review.plan;
  return review.goal === "check" ? done >= planned && done < review.answered : review.unseen > 0;
}

function endWords(review, queue) {
  const { goal, plan, own_skips: skips } = review;
  const saved = "Every answer is saved, so you can close this page.";
  if (goal === "check" && !review.reviewer) {
    return ["Checking needs a name", "Without one, your answers cannot be told from the others’."];
  }
  if (skips) {
    const are = skips === 1 ? "is" : "are";
    return [`Only ${counted(skips, "skipped row")} ${are} left`, `${costOfSkips(review)} ${saved}`];
  }
  if (goal === "check") {
    if (plan.done && plan.done >= plan.planned) return ["The check is complete", saved];
    return [
      "There is no row for you to check",
      "Rows come here once another reviewer has answered them.",
    ];
  }
  if (review.answered === review.rows) return ["Every row has been reviewed", saved];
  if (queue === "all" || plan.done + plan.open < plan.planned) {
    return ["No row is left for you", `The rest are with other reviewers, or on sheets. ${saved}`];
  }
  if (goal === "measure") {
    return [
      "The measurement is complete",
      `More answers would narrow the interval only slowly. ${saved}`,
    ];
  }
  return [
    "No suspect is left",
    `The models are sure enough of all other rows, and corrected.csv follows them. ${saved}`,
  ];
}
