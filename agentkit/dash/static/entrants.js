// The entrants of a task's race, side by side, each with its diff and a button that lands it.

import { showOffers } from "./actions.js";
import { drawDiff, lineCounts } from "./diff.js";
import { h, pill, render, set, syncChildren } from "./dom.js";
import { counted, dollars, joined, tokens } from "./format.js";
import { entrantOffer } from "./offers.js";
import { taskName } from "./route.js";
import { poll } from "./server.js";
import { forPage, taskMessage, withCode } from "./wording.js";

/** For the number of each entrant on display, its latest `diff`, and a function to `stop` polling. */
const followed = new Map();

/** Say who won a task's race, and why. */
export function raceResult({ race, entrants, is_undecided }) {
  if (!entrants.length) return h("p.quiet", {}, "This task's latest attempt is not a race.");
  if (!race) return h("p.quiet", {}, is_undecided ? "The race has no winner yet." : "No entrant won the race.");
  const outcome = race.chosen_by === "judge" ? `The judge chose entrant ${race.winner}:` : `Entrant ${race.winner} won:`;
  return h("p.prose", {}, h("b", {}, outcome), " ", withCode(race.reason));
}

/** Show a task's entrants in `parent`. `redraw` is called whenever one of their diffs arrives. */
export function showEntrants(parent, task, { press, redraw }) {
  if (!parent.children.length) parent.append(h("div.result"), h("div.entrants"));
  const [result, columns] = parent.children;
  const { race, entrants, is_undecided } = task;
  followDiffs(task, redraw);
  render(result, [race, entrants.length, is_undecided], () => raceResult(task));
  set(parent, { "--entrants": entrants.length });
  syncChildren(columns, entrants, {
    key: ({ number }) => number,
    create: ({ number }) =>
      h("article.entrant", { "aria-label": `Entrant ${number}` }, h("header"), h("div.row"), h("div.report"), h("div.work")),
    update: (column, entrant) => showColumn(column, task, entrant, press),
  });
}

export function stopFollowingEntrants() {
  followed.forEach(({ stop }) => stop());
  followed.clear();
}

function followDiffs({ run, id, entrants }, redraw) {
  if (followed.size === entrants.length) return;
  stopFollowingEntrants();
  for (const { number } of entrants) {
    const source = {};
    const show = (diff) => {
      source.diff = diff;
      redraw();
    };
    // What is on display stays while the server is away.
    const fail = (error) => (error.isDisconnected && source.diff) || show({ error: error.message });
    source.stop = poll("/api/diff", { task: taskName(run, id), entrant: number }, { every: 1000, show, fail });
    followed.set(number, source);
  }
}

function showColumn(column, task, entrant, press) {
  const [header, actions, report, work] = column.children;
  const diff = followed.get(entrant.number)?.diff;
  column.classList.toggle("winner", entrant.won);
  render(header, entrant, drawHeader);
  render(report, entrant, drawReport);
  render(work, diff && [diff.version, diff.error], () => diff && drawWork(diff));
  // Work cannot be landed before its diff has arrived.
  const isDisabled = diff?.version !== entrant.version;
  showOffers(actions, [entrant.can_land && { ...entrantOffer(task, entrant), isDisabled }], press);
}

const hasOnlyPassed = ({ reason }) => reason === "passed" || reason === "lost";

function statePill(entrant) {
  if (hasOnlyPassed(entrant)) return pill("done", "passed");
  return entrant.state === "done" && !entrant.won ? pill("waiting", "lost") : pill(entrant.state);
}

function drawHeader(entrant) {
  const { number, provider, model, won, cost, diffstat, failed_tests } = entrant;
  return [
    h("div.row", {}, h("h4", {}, `Entrant ${number}`), won && pill("landed", "★ winner"), statePill(entrant)),
    h("p", {}, joined(provider, model)),
    h("p.quiet", {}, joined(tokens([entrant]), dollars(cost))),
    diffstat && h("p.quiet", {}, counted(diffstat.files, "file"), " ", lineCounts([diffstat])),
    failed_tests === 0 && h("p.quiet", {}, "Passes the other entrants' new tests"),
    failed_tests > 0 && h("p.failed-tests", {}, `Fails ${failed_tests.toLocaleString("en")} of the other entrants' new tests`),
  ];
}

function drawReport(entrant) {
  const { state, failure, message, output, action, summary } = entrant;
  return [
    message && !hasOnlyPassed(entrant) && h("p.notice", { "data-state": state },
      taskMessage(entrant, ["land"]),
      failure && h("small", {}, `Failure: ${failure}`)),
    failure && output && h("pre.output", {}, output),
    action && h("p.prose.quiet", {}, action),
    summary && h("p.prose", {}, summary),
  ];
}

function drawWork({ error, files }) {
  if (error) return h("p.quiet", {}, forPage(error), ".");
  return files.length ? drawDiff(files) : h("p.quiet", {}, "No changes have been saved.");
}
