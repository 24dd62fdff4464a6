// The side panel for one task: its tabs and its action buttons.

import { act, toast } from "./actions.js";
import { focusTask } from "./board.js";
import { byId, h, render, set, setText, syncChildren } from "./dom.js";
import { changeMarks, isActive, joined, tokens } from "./format.js";
import { navigate, route, taskName } from "./route.js";
import { poll } from "./server.js";
import * as tabs from "./tabs.js";

/** `ofTask` draws from the task's details, and `draw` from the response at `path`. A tab may have both. */
const TABS = {
  summary: { ofTask: tabs.summary, path: "/api/diff", draw: (patch) => patch.text && tabs.diff(patch) },
  brief: { path: "/api/brief", draw: tabs.documents("This task has no saved brief.") },
  log: { path: "/api/log", draw: tabs.documents("The log is empty."), isLive: true },
  diff: { path: "/api/diff", draw: tabs.diff },
  checks: { ofTask: tabs.checks },
  envelopes: { path: "/api/envelopes", draw: tabs.documents("This task has no envelopes yet.") },
};

const [panel, body, message] = ["panel", "panel-body", "message"].map(byId);
const covering = matchMedia("(max-width: 1000px)");
const drafts = new Map();
let survey, task, opened;
let stops = [];

export function setPanelSurvey(latest) {
  survey = latest;
  if (task) showTask();
}

/** Show the task and the tab that the route names, and start polling for them. */
export function showPanel() {
  const { task: name, tab } = route();
  stops.forEach((stop) => stop());
  stops = [];
  if (name !== opened) switchTask(name);
  if (!name) return;

  const chosen = Object.hasOwn(TABS, tab) ? tab : "summary";
  for (const button of byId("tabs").children) {
    set(button, { "aria-selected": button.value === chosen, tabindex: button.value === chosen ? 0 : -1 });
  }
  const { ofTask, path, draw, isLive } = TABS[chosen];
  const [details, extra] = [h("div"), h("div")];
  body.replaceChildren(details, extra);
  const fail = (error) => render(extra, error.message, (why) => error.code !== "not-started" && tabs.placeholder(why));

  function show(latest) {
    task = latest;
    showTask();
    if (ofTask) render(details, { ...task, elapsed: null }, ofTask);
  }
  function showContent(content) {
    const isAtEnd = body.scrollTop + body.clientHeight >= body.scrollHeight - 40;
    render(extra, content, draw);
    if (isLive && isAtEnd) body.scrollTop = body.scrollHeight;
  }
  stops.push(poll("/api/task", { task: name }, { every: 500, show, fail }));
  if (path) stops.push(poll(path, { task: name }, { every: isLive ? 500 : 1000, show: showContent, fail }));
}

function switchTask(name) {
  const previous = task;
  drafts.set(opened, message.value);
  message.value = drafts.get(name) ?? "";
  [opened, task] = [name, undefined];
  panel.hidden = !name;
  disableCoveredPage();
  // Until the new task has loaded, no button may act on the previous one.
  syncChildren(byId("task-actions"), [], {});
  for (const part of ["id", "state", "facts", "title"]) setText(byId(`panel-${part}`), "");
  if (name) panel.focus();
  else focusTask(previous?.id);
}

function disableCoveredPage() {
  byId("page").inert = !panel.hidden && covering.matches;
}

function showTask() {
  const isAccepted = survey?.status.run === task.run && survey.accepted.includes(task.id);
  setText(byId("panel-id"), task.id);
  setText(byId("panel-title"), task.title);
  setText(byId("panel-state"), task.state);
  set(byId("panel-state"), { "data-state": task.state });
  const toReview = route().review && `${survey?.to_review.length ?? 0} to review`;
  const facts = [
    isAccepted && "accepted",
    task.unchanged && "unchanged",
    ...changeMarks(task),
    task.mode !== "worktree" && (task.mode === "review" ? "read-only" : `${task.mode} mode`),
    task.dispatches.at(-1)?.provider,
    tokens([task]),
    toReview,
  ];
  setText(byId("panel-facts"), joined(...facts));

  const possible = actions(isAccepted);
  message.hidden = !possible.some(({ takesText }) => takesText);
  message.placeholder = task.verdicts.includes("redo") ? "What should the worker do differently?" : "Message to the worker";
  syncChildren(byId("task-actions"), possible, {
    key: ({ action }) => action,
    create: ({ style = "" }) => h(`button${style}`),
    update(button, offer) {
      setText(button, offer.label);
      button.onclick = () => press(button, offer);
    },
  });
}

/** Return the actions that the task's state allows. */
function actions(isAccepted) {
  const { id, state, verdicts, reason } = task;
  const isOpen = isActive(task) || ["waiting", "asking"].includes(state);
  const isLanded = state === "landed";
  const isStopped = ["interrupted", "cancelled"].includes(state) && !["discarded", "reverted", "dropped"].includes(reason);
  const acceptLabel = state === "held" ? "Accept and land" : "Accept";
  const redoWarning = isLanded ? `Revert ${id} in a new commit, and have a worker do it again?` : null;
  return [
    verdicts.includes("accept") && !isAccepted && { action: "accept", label: acceptLabel, style: ".primary", isVerdict: true },
    isOpen && { action: "send", label: "Send", style: ".primary", takesText: true },
    verdicts.includes("redo") && { action: "redo", label: "Redo with note", takesText: true, isVerdict: true, warning: redoWarning },
    state === "waiting" && !task.paused && { action: "pause", label: "Pause task" },
    (isStopped || task.paused) && { action: "resume", label: "Resume task" },
    isOpen && { action: "cancel", label: "Cancel task", warning: `Stop ${id}? Its work is kept.` },
    verdicts.includes("revert") && {
      action: isLanded ? "revert" : "discard",
      label: isLanded ? "Revert" : "Discard",
      style: ".danger",
      isVerdict: true,
      warning: isLanded ? `Undo ${id} in a new commit? Any checks must pass first.` : `Discard the work of ${id}? The task stays open in the plan.`,
    },
  ].filter(Boolean);
}

async function press(button, { action, takesText, isVerdict, warning }) {
  const name = opened;
  if (takesText && !message.value.trim()) return message.focus();
  const next = nextToReview();
  if (!(await act(button, action, { name, text: takesText ? message.value : "" }, warning))) return;
  if (takesText) drafts.delete(name);
  if (name !== opened) return;
  if (takesText) message.value = "";
  if (!isVerdict || !route().review) return;
  navigate(next ? { task: next } : { task: null, review: null });
  if (!next) toast("That was the last task to review.");
}

function nextToReview() {
  const due = survey.to_review;
  const others = [...due.slice(due.indexOf(task.id) + 1), ...due].filter((id) => id !== task.id);
  return others.length ? taskName(survey.status.run, others[0]) : null;
}

/** Open the next task (1) or the previous one (-1). A review skips the tasks that need no verdict. */
export function openAdjacentTask(offset) {
  if (!survey) return;
  const ids = route().review ? survey.to_review : survey.status.tasks.map(({ id }) => id);
  const names = ids.map((id) => taskName(survey.status.run, id));
  const name = names[names.indexOf(opened) + offset];
  if (name) navigate({ task: name });
}

export const closePanel = () => navigate({ task: null, tab: null, review: null });

function moveAmongTabs(event) {
  const beside = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
  event.target[beside]?.focus();
  event.target[beside]?.click();
}

byId("tabs").append(...Object.keys(TABS).map((tab) =>
  h("button", { role: "tab", value: tab, onclick: () => navigate({ tab }), onkeydown: moveAmongTabs }, tab)));
set(byId("previous"), { onclick: () => openAdjacentTask(-1) });
set(byId("next"), { onclick: () => openAdjacentTask(1) });
set(byId("close"), { onclick: closePanel });
covering.addEventListener("change", disableCoveredPage);
