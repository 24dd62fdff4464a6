// The view of one run: its state, notices, questions and buttons, above its cards.

import { showOffers } from "./actions.js";
import { isTroubled } from "./alarms.js";
import { showBoard, showClocks } from "./board.js";
import { byId, h, render, set, setText } from "./dom.js";
import { counted, dollars, duration, isActive, joined, sum, tally, tokens } from "./format.js";
import { openQuestions, showQuestions } from "./questions.js";
import { asSeen } from "./route.js";
import { runState } from "./run-state.js";
import { showTimeline } from "./timeline.js";
import { showTokens } from "./tokens.js";
import { forPage } from "./wording.js";

export const stateOf = ({ status }) => runState(status, tally(status.tasks));

export function showRun(survey) {
  const { status } = survey;
  const { text, colour } = stateOf(survey);
  setText(byId("run-state"), text);
  set(byId("run-state"), { "data-state": colour });
  set(byId("run"), { "data-health": status.health });
  showOffers(byId("run-actions"), runOffers(status));
  const message = !isTroubled(status) && status.message;
  render(byId("notices"), [message, status.warnings, status.baseline, status.flaky], drawNotices);
  showRunQuestions(status);
  showBoard(survey);
  showTokens(survey);
}

/** Show the times of a survey that is `seconds` old. */
export function showRunTime(survey, seconds) {
  const { status, started } = survey;
  const now = survey.now + seconds;
  const cost = sum(status.tasks.map((task) => task.cost ?? 0));
  const withoutPlan = status.children.length ? counted(status.children.length, "run") : "prompt";
  const facts = joined(
    status.run,
    `${status.plan ?? withoutPlan} → ${status.target}`,
    duration(status.live ? now - started : status.elapsed),
    tokens(status.tasks),
    dollars(cost),
  );
  setText(byId("run-facts"), facts);
  showClocks(seconds);
  showTimeline(survey, now);
}

function showRunQuestions({ run, target, tasks }) {
  const asking = tasks.filter((task) => task.questions.length).map((task) => ({ ...task, run, target }));
  byId("run-questions").hidden = !asking.length;
  setText(byId("run-questions-title"), counted(openQuestions(asking).length, "question"));
  showQuestions(byId("run-questions").lastElementChild, asking);
}

function drawNotices([message, warnings, baseline, flaky]) {
  const items = warnings.map((warning) => h("li", {}, forPage(warning)));
  return [
    message && h("p.notice", {}, forPage(message)),
    baseline === "red" && h("p.notice", {}, "The checks already failed on the target branch, before any task changed it."),
    flaky.map((check) => h("p.notice", {}, "Flaky check: ", h("code", {}, check), " both passed and failed on the same files.")),
    items.length && h("details.notice", {}, h("summary", {}, counted(items.length, "warning")), h("ul", {}, items)),
  ];
}

/** A stuck or dead run's main action is in its alarm. A stuck one can do nothing else. */
function runOffers({ run: name, live, state, health, tasks, children }) {
  if (health === "stuck") return [];
  const isOpen = tasks.some((task) => isActive(task) || ["waiting", "asking"].includes(task.state));
  const cancel = { action: "cancel", name, label: "Cancel run", warning: "Stop every worker of this run? Their work is kept." };
  if (health === "dead") return [cancel];
  const hasTasksLeft = !live && tasks.some((task) => task.state === "waiting" && !task.paused);
  const isStopped = ["paused", "interrupted", "cancelled"].includes(state) || (state === "finished" && hasTasksLeft);
  const held = tasks.filter((task) => task.state === "held").map((task) => ({ ...task, run: name }));
  return [
    held.length && !children.length && {
      action: "land",
      name,
      label: `Land ${counted(held.length, "held task")}`,
      seen: asSeen(...held),
      warning: `Check again and land ${held.map(({ id }) => id).join(", ")}?`,
    },
    live && state === "running" && { action: "pause", name, label: "Pause" },
    isStopped && { action: "resume", name, label: "Resume run", style: ".primary" },
    isOpen && cancel,
  ];
}
