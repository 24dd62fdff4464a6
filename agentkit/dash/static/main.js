// The entry point: polls one run, and passes each new survey of it to the parts of the page.

import { showBoard, showClocks } from "./board.js";
import { byId, isStale, isTyping, set, setText } from "./dom.js";
import { showFacts, showHeader } from "./header.js";
import { closePanel, openAdjacentTask, setPanelSurvey, showPanel } from "./panel.js";
import { showQuestions } from "./questions.js";
import { route } from "./route.js";
import { showRuns } from "./runs.js";
import { poll } from "./server.js";
import { onWidthChange, showTimeline } from "./timeline.js";
import { showTokens } from "./tokens.js";

const offline = byId("offline");
let survey, received, followed, stopRun, stopRuns;

function show(latest) {
  [survey, received] = [latest, performance.now()];
  const { run, state } = survey.status;
  byId("empty").hidden = Boolean(run);
  byId("run").hidden = !run;
  for (const part of [showHeader, showQuestions, showBoard, showTokens, setPanelSurvey, showTime]) part(survey);
  if (isStale(byId("runs"), [run, state])) {
    stopRuns?.();
    stopRuns = poll("/api/runs", {}, { every: 10_000, show: (runs) => showRuns(runs, run) });
  }
}

/** Advance the clocks between two surveys, starting from the server's time. */
function showTime() {
  const passed = (performance.now() - received) / 1000;
  showFacts(survey, survey.now + passed);
  showClocks(passed);
  if (survey.status.run) showTimeline(survey, survey.now + passed);
}

function showConnectionError(error) {
  offline.hidden = !error;
  setText(offline, error ? `This page is not updating: ${error.message}.` : "");
}

function followRoute() {
  const { run } = route();
  if (run !== followed) {
    followed = run;
    stopRun?.();
    stopRun = poll("/api/run", { run }, { every: 300, show, fail: showConnectionError, recover: showConnectionError });
    scrollTo(0, 0);
  }
  showBoard();
  showPanel();
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (localStorage.theme ?? system) === "dark" ? "light" : "dark";
  if (chosen === system) delete localStorage.theme;
  else localStorage.theme = chosen;
  set(document.documentElement, { "data-theme": localStorage.theme });
}

const KEYS = {
  "/": () => byId("search").focus(),
  "?": () => document.querySelector("#questions input")?.focus(),
  j: () => openAdjacentTask(1),
  k: () => openAdjacentTask(-1),
  Escape: closePanel,
};

addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (hasModifier || byId("confirm").open || !(event.key in KEYS)) return;
  const closesPanel = event.key === "Escape" && route().task;
  if (isTyping(event) && !closesPanel) return;
  event.preventDefault();
  KEYS[event.key]();
});
addEventListener("hashchange", followRoute);
onWidthChange(() => survey && showTime());
set(byId("theme"), { onclick: switchTheme });
set(document.documentElement, { "data-theme": localStorage.theme });
setInterval(() => {
  if (survey?.status.live && offline.hidden && !document.hidden) showTime();
}, 1000);
followRoute();
