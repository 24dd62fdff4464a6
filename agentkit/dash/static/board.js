// The tasks: one button each, which the stylesheet lays out as a graph, a grid or a list.

import { byId, h, isStale, render, set, setText, syncChildren } from "./dom.js";
import { notableFlags } from "./flags.js";
import { MARKS, compact, counted, duration, isActive, joined, ordered, shownState, tally } from "./format.js";
import { NODE, curve, layOut } from "./layout.js";
import { navigate, route, taskName } from "./route.js";
import { plainMessage } from "./wording.js";

const MAX_TASKS_IN_GRAPH = 150;
const VIEWPORT_PADDING = 6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const narrow = matchMedia("(max-width: 700px)");
const [board, parent, search] = ["board", "tasks", "search"].map(byId);

let survey, chosenLayout, onlyState, tabStop;
let buttons = new Map();
let boxes = [];

/** Draw the tasks of a new survey, or of the last one again. */
export function showBoard(latest = survey) {
  survey = latest;
  if (!survey) return;
  const { run, tasks } = survey.status;
  const counts = tally(tasks);
  if (!counts[onlyState]) onlyState = undefined;
  showStates(counts);
  byId("tasks-card").hidden = !tasks.length;
  const query = search.value.trim().toLowerCase();
  const matches = new Set(tasks.filter((task) => isMatch(task, query)));
  byId("matches").hidden = !query;
  setText(byId("matches"), matches.size ? `${matches.size.toLocaleString("en")} of ${counted(tasks.length, "task")}` : "No task matches.");
  const opened = route().task;
  buttons = syncChildren(parent, tasks, {
    key: (task) => task.id,
    create,
    update: (button, task) => update(button, task, { isOpened: opened === taskName(run, task.id), isWanted: matches.has(task) }),
  });
  showLayout();
  if (!tabStop?.isConnected || tabStop.matches(".unwanted")) moveTabStop(parent.querySelector(".task:not(.unwanted)"));
}

function isMatch(task, query) {
  if (onlyState && shownState(task) !== onlyState) return false;
  if (!query) return true;
  const { id, title, failure, reason, message, summary, flags, questions } = task;
  const texts = [
    `${id} ${title}`,
    stateWords(task),
    joined(task.state, failure, reason, summary),
    message?.replaceAll("`", ""),
    flags.map(({ label, evidence }) => [label, evidence]),
    questions.map(({ question }) => question),
  ];
  return texts.flat(Infinity).join("\n").toLowerCase().includes(query.replaceAll("`", ""));
}

function stateWords(task) {
  const state = shownState(task);
  return joined(
    task.accepted ? "accepted" : state,
    task.paused && state !== "paused" && "paused",
    task.unchanged && "unchanged",
    task.attempts > 1 && `try ${task.attempts}`,
  );
}

/** Advance the elapsed time of each active task. */
export function showClocks(secondsSinceSurvey) {
  for (const task of survey.status.tasks.filter(isActive)) {
    setText(buttons.get(task.id).querySelector(".time"), duration(task.elapsed + secondsSinceSurvey));
  }
}

export const stateBar = (counts) =>
  ordered(counts).map(([state, count]) => h("span", { "data-state": state, "--share": count }));

function showStates(counts) {
  render(byId("progress"), counts, stateBar);
  syncChildren(byId("states"), ordered(counts), {
    key: ([state]) => state,
    create: ([state]) => h("button.chip", { "data-state": state, onclick: () => toggleState(state) }),
    update(chip, [state, count]) {
      setText(chip, `${count.toLocaleString("en")} ${state}`);
      set(chip, { "aria-pressed": state === onlyState });
    },
  });
}

function toggleState(state) {
  onlyState = onlyState === state ? undefined : state;
  showBoard();
  tabStop?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function create({ id }) {
  const parts = ["mark", "id", "state", "time", "title", "detail", "spent"].map((part) => h(`span.${part}`));
  return h("button.task", { value: id, tabindex: -1 }, parts);
}

function update(button, task, { isOpened, isWanted }) {
  const state = stateWords(task);
  const flags = notableFlags(task).map(({ label }) => label);
  const notes = [...flags, task.children.length && counted(task.children.length, "child task"), task.findings.length && counted(task.findings.length, "finding")];
  const texts = [
    MARKS[shownState(task)],
    task.id,
    state,
    task.elapsed ? duration(task.elapsed) : "",
    task.title,
    joined(...notes, task.action ?? (task.message ? plainMessage(task) : task.summary)),
    task.tokens ? compact(task.tokens) : "",
  ];
  if (!isStale(button, [texts, isOpened, isWanted])) return;
  texts.forEach((text, part) => setText(button.children[part], text));
  const label = `${task.id}, ${joined(state, ...flags)}: ${task.title}`;
  set(button, { "data-state": shownState(task), "aria-label": label, title: label, "aria-current": isOpened || null });
  button.classList.toggle("unwanted", !isWanted);
  button.classList.toggle("marked", flags.length > 0);
}

function showLayout() {
  const { before, status } = survey;
  const defaultLayout = status.tasks.length > MAX_TASKS_IN_GRAPH ? "grid" : "graph";
  const layout = chosenLayout ?? (narrow.matches ? "list" : defaultLayout);
  set(board, { "data-layout": layout });
  for (const button of byId("layouts").children) set(button, { "aria-pressed": button.value === layout });
  if (layout !== "graph") return;
  const room = byId("viewport").clientWidth - 2 * VIEWPORT_PADDING;
  if (!isStale(board, [before, [...buttons.keys()], room])) return;
  const graph = layOut(before, status.tasks.length, room);
  boxes = graph.boxes;
  set(board, { "--width": graph.width, "--height": graph.height, "--node-height": NODE.height });
  [...parent.children].forEach((button, node) => {
    const { left, right, middle } = boxes[node];
    set(button, { "--x": left, "--y": middle - NODE.height / 2, "--node-width": right - left });
  });
  drawEdges(byId("edges").firstElementChild, () => true);
  highlightEdges(null);
}

function drawEdges(path, isDrawn) {
  const from = (others, node) =>
    others.filter((other) => isDrawn(other, node)).map((other) => curve(boxes[other], boxes[node]));
  set(path, { d: survey.before.flatMap(from).join("") });
}

/** Highlight the edges into and out of a task's button. Null clears the highlight. */
function highlightEdges(button) {
  if (board.dataset.layout !== "graph") return;
  const node = [...parent.children].indexOf(button);
  const joins = survey.before[node]?.filter((other) => other >= buttons.size) ?? [];
  drawEdges(byId("edges").lastElementChild, (from, to) => from === node || to === node || joins.includes(to));
}

/** Make `button` the only task that the Tab key stops at. */
function moveTabStop(button) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = button;
  if (tabStop) tabStop.tabIndex = 0;
}

/** Return the nearest task in a direction, preferring those straight ahead. */
function neighbour(from, [dx, dy], others) {
  let [best, least] = [null, Infinity];
  for (const other of others) {
    const [x, y] = [other.offsetLeft - from.offsetLeft, other.offsetTop - from.offsetTop];
    const ahead = x * dx + y * dy;
    const distance = ahead + 4 * Math.abs(x * dy + y * dx);
    if (ahead > 0 && distance < least) [best, least] = [other, distance];
  }
  return best;
}

const taskAt = (event) => event.target.closest(".task");

set(parent, {
  onclick(event) {
    const button = taskAt(event);
    if (button) navigate({ task: taskName(survey.status.run, button.value), review: null });
  },
  onpointerover: (event) => highlightEdges(taskAt(event)),
  onpointerleave: () => highlightEdges(null),
  onfocusin(event) {
    moveTabStop(event.target);
    highlightEdges(event.target);
  },
  onkeydown(event) {
    const isMove = event.key in ARROWS || ["Home", "End"].includes(event.key);
    if (!isMove || event.altKey || event.metaKey) return;
    event.preventDefault();
    const others = [...parent.querySelectorAll(".task:not(.unwanted)")];
    if (event.key === "Home") others[0]?.focus();
    else if (event.key === "End") others.at(-1)?.focus();
    else neighbour(event.target, ARROWS[event.key], others)?.focus();
  },
});
set(search, {
  oninput: () => showBoard(),
  onkeydown(event) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    tabStop?.focus();
  },
});
set(byId("layouts"), {
  onclick(event) {
    chosenLayout = event.target.value ?? chosenLayout;
    showBoard();
  },
});
narrow.addEventListener("change", () => showBoard());
