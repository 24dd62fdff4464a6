// The side panel for one task: its tabs and its action buttons.

import { act, showOffers } from "./actions.js";
import { byId, h, render, set, setText } from "./dom.js";
import { attachDraft, deleteDraft, draftAbout } from "./drafts.js";
import { showEntrants, stopFollowingEntrants } from "./entrants.js";
import { hasSucceeded, joined, shownState, tokens } from "./format.js";
import { taskOffers, warningFor } from "./offers.js";
import { showQuestions } from "./questions.js";
import { navigate, route, taskName } from "./route.js";
import { poll } from "./server.js";
import * as tabs from "./tabs.js";
import { forPage } from "./wording.js";

/** A tab has parts, which are drawn from the task, from its diff, or from the documents at `path`. */
const TABS = {
  summary: { hasQuestions: true, parts: [["task", tabs.outcome], ["diff", tabs.changesIfAny], ["task", tabs.details]] },
  entrants: { hasEntrants: true, parts: [] },
  diff: { parts: [["diff", tabs.changes]] },
  checks: { parts: [["task", tabs.checks]] },
  log: { path: "/api/log", parts: [["documents", tabs.documents("The log is empty.")]], isLive: true },
  brief: { path: "/api/brief", parts: [["documents", tabs.documents("This task has no saved brief.")]] },
  envelopes: { path: "/api/envelopes", parts: [["documents", tabs.documents("This task has no envelopes yet.")]] },
};

const [panel, body, message, reminder] = ["panel", "panel-body", "message", "message-needed"].map(byId);
const covering = matchMedia("(max-width: 1000px)");

/** The open task's `name`, and the latest `task`, `diff` and `documents` from the server, or an `error`. */
let opened = { name: null, stops: [] };
let tab, stopDocuments;
let order = { all: [], toReview: [] };
let listed = new Map();

/**
 * Set the names of the tasks that the arrows go through: `all`, or in a review those `toReview`.
 * `tasks` are those that need the user.
 */
export function setPanelTasks(latestOrder, tasks) {
  order = latestOrder;
  listed = new Map(tasks.map((task) => [taskName(task.run, task.id), task]));
  showContent();
}

/** Add the cause that only the list knows, such as that the task's run is paused or stuck. */
function withListedCause(task) {
  const item = listed.get(taskName(task.run, task.id));
  const isAboutRun = item && item.state === task.state && !task.reason && !task.failure && !hasSucceeded(task);
  return isAboutRun ? { ...task, reason: item.reason, message: item.message, hint: item.hint } : task;
}

/** Show the task and the tab that the route names, and poll for them. */
export function showPanel() {
  const { task: name, tab: tabName } = route();
  const chosen = Object.hasOwn(TABS, tabName) ? tabName : "summary";
  if (name === opened.name && TABS[chosen] === tab) return;
  stopDocuments?.();
  stopFollowingEntrants();
  if (name !== opened.name) switchTask(name);
  tab = TABS[chosen];
  if (!name) return;

  for (const button of byId("tabs").children) {
    set(button, { "aria-selected": button.value === chosen, tabindex: button.value === chosen ? 0 : -1 });
  }
  showEntrantsTabIfRaced();
  body.replaceChildren(h("div.rows"), h("div"), h("div.race"), ...tab.parts.map(() => h("div")));
  body.scrollTo(0, 0);
  opened.documents = null;
  stopDocuments = tab.path && follow("documents", tab.path, tab.isLive ? 500 : 1000);
  showContent();
}

/** A raced task has one more tab, and a wider panel. Both stay as they are while a task loads. */
function showEntrantsTabIfRaced() {
  if (opened.task) panel.classList.toggle("raced", opened.task.entrants?.length > 0);
  byId("tabs").querySelector('[value="entrants"]').hidden = !panel.matches(".raced") && !tab.hasEntrants;
}

function switchTask(name) {
  const previous = opened;
  previous.stops.forEach((stop) => stop());
  opened = { name, stops: [] };
  panel.hidden = !name;
  disableCoveredPage();
  // Until the new task has loaded, no button may act on the previous one.
  showOffers(byId("task-actions"), []);
  attachDraft(message, null);
  message.hidden = reminder.hidden = true;
  for (const part of ["id", "state", "facts", "title"]) setText(byId(`panel-${part}`), "");
  if (name) {
    opened.stops = [follow("task", "/api/task", 500), follow("diff", "/api/diff", 1000)];
    panel.focus();
  } else {
    panel.classList.remove("raced");
    const openers = [...document.querySelectorAll(".task, .task-link")].filter((button) => button.checkVisibility());
    openers.find(({ value }) => value === previous.name || value === previous.task?.id)?.focus();
  }
}

/** Keep `opened[source]` up to date with the JSON at `path`. Returns a function that stops. */
function follow(source, path, every) {
  function update(value) {
    opened[source] = value;
    showContent();
  }
  // What is on display stays while the server is away.
  const fail = (error) => (error.isDisconnected && opened[source]) || update({ error: error.message });
  return poll(path, { task: opened.name }, { every, show: update, fail });
}

function disableCoveredPage() {
  byId("page").inert = !panel.hidden && covering.matches;
}

function showContent() {
  if (!opened.task) return;
  const task = withListedCause(opened.task);
  const [questions, error, race, ...parts] = body.children;
  showEntrantsTabIfRaced();
  render(error, task.error, (cause) => cause && drawError(cause));
  race.hidden = !tab.hasEntrants || Boolean(task.error);
  if (task.error) {
    showOffers(byId("task-actions"), []);
    parts.forEach((part) => render(part, null, () => null));
    return;
  }
  const wasAtEnd = body.scrollTop + body.clientHeight >= body.scrollHeight - 40;
  const sources = { ...opened, task: { ...task, elapsed: null } };
  showQuestions(questions, tab.hasQuestions ? [task] : [], { isInPanel: true });
  tab.parts.forEach(([source, draw], index) =>
    render(parts[index], sources[source], (value) => value && (value.error ? drawError(value.error) : draw(value))));
  if (tab.hasEntrants) showEntrants(race, task, { press: (button, offer) => press(button, task, offer), redraw: showContent });
  if (tab.isLive && wasAtEnd) body.scrollTop = body.scrollHeight;
  showHeading(task);
  showFooter(task);
}

const drawError = (cause) => h("p.quiet", {}, forPage(cause), ".");

function showHeading(task) {
  if (task.error) return;
  setText(byId("panel-id"), task.id);
  setText(byId("panel-title"), task.title);
  setText(byId("panel-state"), shownState(task));
  set(byId("panel-state"), { "data-state": shownState(task) });
  const facts = [
    task.accepted && "accepted",
    task.paused && shownState(task) !== "paused" && "paused",
    task.unchanged && "unchanged",
    task.mode !== "worktree" && (task.mode === "review" ? "read-only" : `${task.mode} mode`),
    tabs.latestAttempt(task)?.provider,
    task.entrants.length && `race of ${task.entrants.length}`,
    tokens([task]),
    route().review && `${order.toReview.length} to review`,
  ];
  setText(byId("panel-facts"), joined(...facts));
}

function showFooter(task) {
  // Work cannot be accepted before its diff has arrived, unless there can be no diff.
  const hasDiff = Boolean(opened.diff?.error) || opened.diff?.version === task.version;
  const offers = taskOffers(task).map((offer, index) => ({
    style: index === 0 ? ".primary" : "",
    ...offer,
    ...(offer.action === "accept" && { isDisabled: !hasDiff }),
  }));
  const needs = offers.find((offer) => offer.needs)?.needs;
  attachDraft(message, draftAbout(task));
  message.hidden = !needs && !message.value;
  message.placeholder = needs ?? "";
  showOffers(byId("task-actions"), offers, (button, offer) => press(button, task, offer));
}

async function press(button, task, offer) {
  const { action, name, entrant, seen, needs, isVerdict } = offer;
  const text = needs ? message.value : "";
  if (needs && !text.trim()) {
    setText(reminder, `${needs} first.`);
    reminder.hidden = false;
    message.focus();
    return;
  }
  const [before, next] = [opened, nextToReview()];
  if (!(await act(button, action, { name, text, entrant, seen }, warningFor(task, offer)))) return;
  if (needs) deleteDraft(draftAbout(task), text);
  if (opened === before && isVerdict && route().review) navigate(next ? { task: next } : { task: null, review: null });
}

function nextToReview() {
  const due = order.toReview;
  return [...due.slice(due.indexOf(opened.name) + 1), ...due].find((name) => name !== opened.name);
}

/** Open the next task (1) or the previous one (-1). A review skips the tasks that need no verdict. */
export function openAdjacentTask(offset) {
  const names = route().review ? order.toReview : order.all;
  const name = names[names.indexOf(opened.name) + offset];
  if (name) navigate({ task: name });
}

export const closePanel = () => navigate({ task: null, tab: null, review: null });

function moveAmongTabs(event) {
  const shown = [...byId("tabs").children].filter((button) => !button.hidden);
  const beside = shown[shown.indexOf(event.target) + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
  beside?.focus();
  beside?.click();
}

byId("tabs").append(...Object.keys(TABS).map((name) =>
  h("button", { role: "tab", value: name, onclick: () => navigate({ tab: name }), onkeydown: moveAmongTabs }, name)));
set(byId("previous"), { onclick: () => openAdjacentTask(-1) });
set(byId("next"), { onclick: () => openAdjacentTask(1) });
set(byId("close"), { onclick: closePanel });
set(message, { oninput: () => (reminder.hidden = true) });
covering.addEventListener("change", disableCoveredPage);
