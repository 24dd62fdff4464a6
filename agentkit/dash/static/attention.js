// The opening view: what needs the user, across all runs and branches.

import { act, showOffers } from "./actions.js";
import { byId, h, pill, render, set, setText, syncChildren } from "./dom.js";
import { flagLines, notableFlags } from "./flags.js";
import { counted, hasSucceeded, shownState } from "./format.js";
import { grouped, rowsOf } from "./groups.js";
import { taskOffers, warningFor } from "./offers.js";
import { showQuestions } from "./questions.js";
import { route, runHash, taskName } from "./route.js";
import { openEntrants, openTask, taskLink } from "./task-link.js";
import { taskMessage, withCode } from "./wording.js";

const IDS_IN_FOLD = 8;

/** Return the overview's items in the shape of a run's tasks. If their branches differ, each names its own. */
export function tasksOf({ attention: { items }, entrant_counts }) {
  const hasSeveralBranches = new Set(items.map(({ target }) => target)).size > 1;
  return items.map((item) => ({
    ...item,
    id: item.task,
    branchLabel: hasSeveralBranches && item.target,
    entrantCount: entrant_counts[taskName(item.run, item.task)],
  }));
}

export function showAttention(overview) {
  const groups = grouped(tasksOf(overview));
  byId("empty").hidden = Boolean(overview.latest_run);
  byId("all-clear").hidden = !overview.latest_run || groups.length > 0 || overview.troubled.length > 0;
  syncChildren(byId("groups"), groups, {
    key: ({ title }) => title,
    create: ({ title, colour }) =>
      h("section.card.group", { "data-state": colour, "aria-label": title },
        h("header", {}, h("h2", {}, title), h("span.pill")),
        h("div.rows")),
    update: showGroup,
  });
  showRest(overview.attention);
}

function showGroup(card, group) {
  setText(card.querySelector("header .pill"), group.count.toLocaleString("en"));
  if (group.colour === "asking") showQuestions(card.lastElementChild, group.tasks);
  else showRows(card.lastElementChild, rowsOf(group));
}

function showRows(parent, rows) {
  syncChildren(parent, rows, {
    key: ({ key }) => key,
    create: ({ fold }) =>
      fold
        ? h("details.alike", {}, h("summary"), h("div.rows"))
        : h("div.item", {}, h("div.words"), h("div.row", {}, h("div.offer"), h("button.compare"), h("button.open"))),
    update: (row, { task, fold }) => (fold ? showFold(row, fold) : showItem(row, task)),
  });
}

function showItem(row, task) {
  const isOpened = route().task === taskName(task.run, task.id);
  set(row, { "data-state": shownState(task), "aria-current": isOpened || null });
  row.onclick = ({ target }) => {
    const isSelecting = !getSelection().isCollapsed;
    if (!target.closest("button") && !isSelecting) openTask(task);
  };
  render(row.firstElementChild, task, drawItem);
  const open = row.querySelector(".open");
  setText(open, task.verdicts.length ? "Review" : "Open");
  open.onclick = () => openTask(task);
  const compare = row.querySelector(".compare");
  compare.hidden = !task.entrantCount;
  setText(compare, task.entrantCount ? `Compare ${counted(task.entrantCount, "entrant")}` : "");
  compare.onclick = () => openEntrants(task);
  const [first] = taskOffers(task);
  const offers = first && !first.needs ? [first] : [];
  showOffers(row.querySelector(".offer"), offers, (button, offer) =>
    act(button, offer.action, { name: offer.name, seen: offer.seen }, warningFor(task, offer)));
}

function drawItem(task) {
  const isExplainedByFlag = hasSucceeded(task) || (task.reason === "tests-changed" && !task.paused);
  return [
    taskLink(task),
    !isExplainedByFlag && h("p.cause", {}, pill(shownState(task)), task.paused && shownState(task) !== "paused" && pill("paused"), cause(task)),
    flagLines(notableFlags(task)),
    task.summary && h("p.summary.quiet", {}, withCode(task.summary)),
  ];
}

const cause = (task) => task.message && h("span", {}, taskMessage(task));

function showFold(details, tasks) {
  const [first] = tasks;
  const ids = tasks.slice(0, IDS_IN_FOLD).map(({ id }) => id).join(", ") + (tasks.length > IDS_IN_FOLD ? ", …" : "");
  const isRoutine = hasSucceeded(first);
  render(details.firstElementChild, [tasks.length, ids], () => [
    pill(shownState(first), `${counted(tasks.length, "task")} ${shownState(first)}`),
    isRoutine ? h("span", {}, "No check ran on this work.") : cause(first),
    h("span.quiet", {}, ids),
    !isRoutine && h("a", { href: runHash(first.run) }, "Open the run"),
  ]);
  // A fold may hold a thousand tasks, so they are drawn only while it is open.
  details.ontoggle = () =>
    showRows(details.lastElementChild, details.open ? tasks.map((task) => ({ key: taskName(task.run, task.id), task })) : []);
  details.ontoggle();
}

function showRest({ rest, unmerged }) {
  const counts = [
    [rest.landed, "landed", "landed with no flag"],
    [rest.in_progress, "running", "in progress"],
    [rest.not_started, "waiting", "not started"],
    [rest.older, "waiting", "landed earlier, and not searched for flags"],
  ].filter(([count]) => count);
  byId("rest").hidden = Boolean(route().run) || !(counts.length || unmerged.length);
  render(byId("rest"), [counts, unmerged], () => [
    h("header", {}, h("h2", {}, "The rest")),
    counts.map(([count, state, words]) => h("p.count", { "data-state": state }, h("b", {}, count.toLocaleString("en")), ` ${words}`)),
    unmerged.map(({ branch, into, command }) =>
      h("p.unmerged", {}, h("b", {}, branch), " has landed work that ", h("b", {}, into), " lacks. To merge it: ", h("code", {}, command))),
  ]);
}
