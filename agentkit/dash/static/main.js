// The entry point: polls the server, and shows the view that the address names.

import { isTroubled, showAlarms, showConnection } from "./alarms.js";
import { showAttention, tasksOf } from "./attention.js";
import { byId, isTyping, onWidthChange, render, set } from "./dom.js";
import { keepingFocus, onDraftChange } from "./drafts.js";
import { guardActions } from "./guard.js";
import { showHeader } from "./header.js";
import { closePanel, openAdjacentTask, setPanelTasks, showPanel } from "./panel.js";
import { route, taskName } from "./route.js";
import { showRun, showRunTime, stateOf } from "./run.js";
import { showRuns } from "./runs.js";
import { poll } from "./server.js";
import { showTheme, switchTheme } from "./theme.js";
import { showUnsent } from "./unsent.js";
import { forPage } from "./wording.js";

let overview;
let runs = [];
/** The run on display: its `name`, its latest `survey` and when that was `received`, or an `error`. */
let followed = {};

function show() {
  if (!overview) return;
  const { name, survey, error } = followed;
  const tasks = tasksOf(overview);
  const order = name ? orderInRun(survey) : { all: tasks.map(({ run, id }) => taskName(run, id)), toReview: overview.to_review };
  set(document.body, { "data-view": name ? "run" : "attention" });
  byId("attention").hidden = Boolean(name);
  byId("run").hidden = !survey;
  byId("no-run").hidden = !error;
  render(byId("no-run-cause"), error?.withoutHint, (cause) => cause && [forPage(cause), "."]);
  showHeader(overview, { tasks, toReview: order.toReview, runState: survey && stateOf(survey).text });
  showAlarms(troubledRuns(survey));
  showRuns(runs, overview.troubled);
  setPanelTasks(order, tasks);
  keepingFocus(() => {
    if (survey) showRun(survey);
    if (!name) showAttention(overview);
    showUnsent();
  });
  showTime();
}

/** Return the stuck and dead runs. The overview leaves out a dead run that has no task on the list. */
function troubledRuns(survey) {
  const status = survey?.status;
  const isListed = (run) => overview.troubled.some((other) => other.run === run);
  const isMissing = status && isTroubled(status) && ![status.run, ...status.children].some(isListed);
  return isMissing ? [status, ...overview.troubled] : overview.troubled;
}

function orderInRun(survey) {
  if (!survey) return { all: [], toReview: [] };
  const nameOf = (id) => taskName(survey.status.run, id);
  return { all: survey.status.tasks.map(({ id }) => nameOf(id)), toReview: survey.to_review.map(nameOf) };
}

function showTime() {
  if (overview && followed.survey) showRunTime(followed.survey, (Date.now() - followed.received) / 1000);
}

function followRoute() {
  const { run } = route();
  if (run !== followed.name) {
    followed.stop?.();
    followed = { name: run, stop: run ? pollRun(run) : null };
    scrollTo(0, 0);
  }
  showPanel();
  show();
}

function pollRun(run) {
  function update(changes) {
    Object.assign(followed, changes);
    show();
  }
  return poll("/api/run", { run }, {
    every: 300,
    show: (survey) => update({ survey, received: Date.now(), error: null }),
    fail: (error) => error.isDisconnected || update({ survey: null, error }),
  });
}

const firstVisible = (selector) => [...document.querySelectorAll(selector)].find((element) => element.checkVisibility());

const KEYS = {
  "/": () => firstVisible("#search")?.focus(),
  "?": () => firstVisible(".question input")?.focus(),
  j: () => openAdjacentTask(1),
  k: () => openAdjacentTask(-1),
  Escape: closePanel,
};

addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (hasModifier || byId("confirm").open || !Object.hasOwn(KEYS, event.key)) return;
  const closesPanel = event.key === "Escape" && route().task;
  if (isTyping(event) && !closesPanel) return;
  event.preventDefault();
  KEYS[event.key]();
});
addEventListener("hashchange", followRoute);
onWidthChange(byId("viewport"), show);
onDraftChange(showUnsent);
set(byId("theme"), { onclick: switchTheme });
setInterval(() => {
  if (followed.survey?.status.live && byId("offline").hidden && !document.hidden) showTime();
}, 1000);

showTheme();
guardActions();
poll("/api/overview", {}, {
  every: 500,
  show(latest) {
    overview = latest;
    show();
  },
  fail: showConnection,
  recover: showConnection,
});
poll("/api/runs", {}, {
  every: 1500,
  show(latest) {
    runs = latest;
    show();
  },
});
followRoute();
