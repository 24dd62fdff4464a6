// The page's header: the run's state, its warnings and its action buttons.

import { act } from "./actions.js";
import { byId, h, render, set, setText, syncChildren } from "./dom.js";
import { counted, duration, isActive, joined, sum, tokens } from "./format.js";
import { navigate, route, taskName } from "./route.js";

const COLOURED_AS = {
  running: "running", paused: "held", "needs-input": "asking", interrupted: "interrupted",
  finished: "done", cancelled: "cancelled", stuck: "failed", dead: "failed",
};
const ALARMS = { dead: "The run's process has died", stuck: "The run's process is not responding" };

export const runPill = (state) => h("span.pill", { "data-state": COLOURED_AS[state] }, state);

export function showHeader({ repository, status, to_review }) {
  const state = status.health in ALARMS ? status.health : status.state;
  const questions = sum(status.tasks.map((task) => task.questions.length));
  document.title = joined(questions && counted(questions, "question"), status.run && state, repository, "agentkit");
  setText(byId("repository"), repository);
  setText(byId("run-state"), status.run ? state : "");
  set(byId("run-state"), { "data-state": COLOURED_AS[state] });
  set(document.body, { "data-health": status.health });
  render(byId("alarms"), [status.health, status.message, status.warnings, status.baseline, status.flaky], drawAlarms);
  syncChildren(byId("run-actions"), status.run ? actions(status, to_review) : [], {
    key: ({ key }) => key,
    create: ({ style }) => h(`button${style ?? ""}`),
    update(button, { label, press }) {
      setText(button, label);
      button.onclick = () => press(button);
    },
  });
}

export function showFacts({ status, started }, now) {
  const cost = sum(status.tasks.map((task) => task.cost ?? 0));
  const withoutPlan = status.children.length ? counted(status.children.length, "run") : "prompt";
  const facts = status.run && joined(
    `${status.plan ?? withoutPlan} → ${status.target}`,
    duration(status.live ? now - started : status.elapsed),
    tokens(status.tasks),
    cost && `$${cost.toFixed(2)}`,
  );
  setText(byId("run-facts"), facts ?? "");
}

function drawAlarms([health, message, warnings, baseline, flaky]) {
  const all = warnings.map((warning) => h("li", {}, warning));
  return [
    health in ALARMS
      ? h("p.alarm", {}, h("strong", {}, ALARMS[health]), h("span", {}, message))
      : message && h("p.notice", {}, message),
    baseline === "red" && h("p.notice", {}, "The checks already failed on the target branch, before any task changed it."),
    flaky.map((check) => h("p.notice", {}, "Flaky check: ", h("code", {}, check), " both passed and failed on the same files.")),
    all.length && h("details.notice", {}, h("summary", {}, counted(all.length, "warning")), h("ul", {}, all)),
  ];
}

function actions(status, toReview) {
  const { run, live, state, health, tasks } = status;
  const offer = (key, label, style, warning) =>
    ({ key, label, style, press: (button) => act(button, key, { name: run }, warning) });
  const isOpen = tasks.some((task) => isActive(task) || ["waiting", "asking"].includes(task.state));
  const isStopped = ["paused", "interrupted", "cancelled"].includes(state);
  const isResponsive = health !== "stuck";
  const held = tasks.filter((task) => task.state === "held").length;
  return [
    route().run && { key: "latest", label: "Latest run", press: () => navigate({ run: null, task: null }) },
    toReview.length && {
      key: "review",
      label: `Review ${counted(toReview.length, "task")}`,
      press: () => navigate({ task: taskName(run, toReview[0]), tab: null, review: "1" }),
    },
    isResponsive && held && !status.children.length && offer("land", `Land ${counted(held, "held task")}`),
    isResponsive && live && state === "running" && offer("pause", "Pause"),
    isResponsive && isStopped && offer("resume", "Resume", ".primary"),
    isResponsive && isOpen && offer("cancel", "Cancel run", "", "Stop every worker of this run? Their work is kept."),
  ].filter(Boolean);
}
