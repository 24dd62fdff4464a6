// One task, opened beside the page: its tabs, and what can be done with it.

import { act, toast } from "./act.js";
import { focusTask } from "./board.js";
import { byId, fill, h, keep, set, setText } from "./dom.js";
import { go, nameOf, place } from "./place.js";
import { watch } from "./server.js";
import * as sheets from "./sheets.js";
import { isActive, joined, tokens } from "./words.js";

/** A tab draws the task itself, then what is at a path of its own, or both. */
const TABS = {
  summary: { ofTask: sheets.summary, path: "/api/diff", draw: (patch) => patch.text && sheets.diff(patch) },
  brief: { path: "/api/brief", draw: sheets.papers("No brief is kept for it.") },
  log: { path: "/api/log", draw: sheets.papers("Its log is empty."), isLive: true },
  diff: { path: "/api/diff", draw: sheets.diff },
  checks: { ofTask: sheets.checks },
  envelopes: { path: "/api/envelopes", draw: sheets.papers("It has no envelope yet.") },
};

const [panel, body, message] = ["panel", "panel-body", "message"].map(byId);
const covering = matchMedia("(max-width: 1000px)");
const drafts = new Map();
let survey, task, opened;
let stops = [];

export function notePanel(latest) {
  survey = latest;
  if (task) showTask();
}

/** Follow the address. */
export function showPanel() {
  const { task: name, tab } = place();
  stops.forEach((stop) => stop());
  stops = [];
  if (name !== opened) change(name);
  if (!name) return;

  const chosen = Object.hasOwn(TABS, tab) ? tab : "summary";
  for (const button of byId("tabs").children) {
    set(button, { "aria-selected": button.value === chosen, tabindex: button.value === chosen ? 0 : -1 });
  }
  const { ofTask, path, draw, isLive } = TABS[chosen];
  const [first, second] = [h("div"), h("div")];
  body.replaceChildren(first, second);
  const fail = (error) => fill(second, error.message, (why) => error.code !== "not-started" && sheets.nothing(why));

  function show(latest) {
    task = latest;
    showTask();
    if (ofTask) fill(first, { ...task, elapsed: null }, ofTask);
  }
  function showOwn(content) {
    const isAtEnd = body.scrollTop + body.clientHeight >= body.scrollHeight - 40;
    fill(second, content, draw);
    if (isLive && isAtEnd) body.scrollTop = body.scrollHeight;
  }
  stops.push(watch("/api/task", { task: name }, { every: 500, show, fail }));
  if (path) stops.push(watch(path, { task: name }, { every: isLive ? 500 : 1000, show: showOwn, fail }));
}

function change(name) {
  const left = task;
  drafts.set(opened, message.value);
  message.value = drafts.get(name) ?? "";
  [opened, task] = [name, undefined];
  panel.hidden = !name;
  cover();
  // Until the next task has come, no button may act on the last one.
  keep(byId("task-actions"), [], {});
  for (const part of ["id", "state", "facts", "title"]) setText(byId(`panel-${part}`), "");
  if (name) panel.focus();
  else focusTask(left?.id);
}

function cover() {
  byId("page").inert = !panel.hidden && covering.matches;
}

function showTask() {
  const isAccepted = survey?.status.run === task.run && survey.accepted.includes(task.id);
  setText(byId("panel-id"), task.id);
  setText(byId("panel-title"), task.title);
  setText(byId("panel-state"), task.state);
  set(byId("panel-state"), { "data-state": task.state });
  const left = place().review && `${survey?.to_review.length ?? 0} to review`;
  const facts = [isAccepted && "accepted", task.unchanged && "unchanged", task.mode !== "worktree" && `${task.mode} mode`, task.dispatches.at(-1)?.provider, tokens([task]), left];
  setText(byId("panel-facts"), joined(...facts));

  const possible = actions(isAccepted);
  message.hidden = !possible.some(({ takesText }) => takesText);
  message.placeholder = task.verdicts.includes("redo") ? "A note: what should be different?" : "A message to its worker";
  keep(byId("task-actions"), possible, {
    key: ({ action }) => action,
    create: ({ style = "" }) => h(`button${style}`),
    update(button, offer) {
      setText(button, offer.label);
      button.onclick = () => press(button, offer);
    },
  });
}

function actions(isAccepted) {
  const { id, state, verdicts, reason } = task;
  const isOpen = isActive(task) || ["waiting", "asking"].includes(state);
  const isLanded = state === "landed";
  const isStopped = ["interrupted", "cancelled"].includes(state) && !["discarded", "reverted", "dropped"].includes(reason);
  const accepting = state === "held" ? "Accept and land" : "Accept";
  const redoing = isLanded ? `Revert ${id} in a new commit, and have a worker do it again?` : null;
  return [
    verdicts.includes("accept") && !isAccepted && { action: "accept", label: accepting, style: ".primary", isVerdict: true },
    isOpen && { action: "send", label: "Send", style: ".primary", takesText: true },
    verdicts.includes("redo") && { action: "redo", label: "Redo with note", takesText: true, isVerdict: true, warning: redoing },
    state === "waiting" && !task.paused && { action: "pause", label: "Pause task" },
    (isStopped || task.paused) && { action: "resume", label: "Resume task" },
    isOpen && { action: "cancel", label: "Cancel task", warning: `Stop ${id}? Its work is kept.` },
    verdicts.includes("revert") && {
      action: isLanded ? "revert" : "discard",
      label: isLanded ? "Revert" : "Discard",
      style: ".danger",
      isVerdict: true,
      warning: isLanded ? `Undo ${id} in a new commit? No check runs on it.` : `Drop the work of ${id}? It stays open in the plan.`,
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
  if (!isVerdict || !place().review) return;
  go(next ? { task: next } : { task: null, review: null });
  if (!next) toast("That was the last task to review.");
}

function nextToReview() {
  const due = survey.to_review;
  const others = [...due.slice(due.indexOf(task.id) + 1), ...due].filter((id) => id !== task.id);
  return others.length ? nameOf(survey.status.run, others[0]) : null;
}

/** Open the task after this one or before it; in a review, among those that await a verdict. */
export function step(by) {
  if (!survey) return;
  const ids = place().review ? survey.to_review : survey.status.tasks.map(({ id }) => id);
  const names = ids.map((id) => nameOf(survey.status.run, id));
  const name = names[names.indexOf(opened) + by];
  if (name) go({ task: name });
}

export const closePanel = () => go({ task: null, tab: null, review: null });

function moveAmongTabs(event) {
  const beside = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
  event.target[beside]?.focus();
  event.target[beside]?.click();
}

byId("tabs").append(...Object.keys(TABS).map((tab) =>
  h("button", { role: "tab", value: tab, onclick: () => go({ tab }), onkeydown: moveAmongTabs }, tab)));
set(byId("previous"), { onclick: () => step(-1) });
set(byId("next"), { onclick: () => step(1) });
set(byId("close"), { onclick: closePanel });
covering.addEventListener("change", cover);
