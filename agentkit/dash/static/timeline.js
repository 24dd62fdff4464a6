// The timeline: one lane for each worktree. Long periods in which no task ran are drawn shortened.

import { byId, h, isStale, render, set, setText, syncChildren } from "./dom.js";
import { duration, sum } from "./format.js";
import { navigate, taskName } from "./route.js";
import { openEntrants } from "./task-link.js";

const COLOURED_AS = {
  preparing: "waiting", working: "running", choosing: "checking", checking: "checking", queued: "held", asking: "asking",
};
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400];
const NO_SLOT = "no worktree";
const MIN_FOLD_SECONDS = 60;
const LETTER_PIXELS = 8;
const TICK_PIXELS = 80;
const byNumber = new Intl.Collator("en", { numeric: true }).compare;

export function showTimeline({ status, spans, entrants, started }, now) {
  byId("timeline-card").hidden = !spans.length;
  if (!spans.length) return;
  const width = byId("axis").clientWidth;
  const all = spans.map((span) => ({ ...span, entrant: entrants[span.task], end: span.end ?? Math.max(now, span.start) }));
  const end = all.reduce((last, span) => Math.max(last, span.end), started);
  const folds = idleFolds(all, started, end);
  const drawn = (time) => time - started - sum(folds.map((fold) => fold.saved * fractionPassed(fold, time)));
  const ticks = Math.max(width / TICK_PIXELS, 2);
  const step = TICK_SECONDS.find((seconds) => seconds * ticks >= drawn(end)) ?? Math.ceil(drawn(end) / ticks);
  // The scale grows in steps, because each change moves every span.
  const total = Math.max(Math.ceil((2 * drawn(end)) / step), 1) * (step / 2);
  if (isStale(byId("timeline"), total)) set(byId("timeline"), { "--total": total });

  const lanes = Map.groupBy(all, (span) => (span.slot ? `worktree ${span.slot}` : NO_SLOT));
  syncChildren(byId("lanes"), [...lanes].sort(([one], [other]) => (one === NO_SLOT) - (other === NO_SLOT) || byNumber(one, other)), {
    key: ([slot]) => slot,
    create: ([slot]) => h("div.lane", {}, h("span.quiet", {}, slot), h("div.track")),
    update: (lane, [, own]) => showLane(lane.lastElementChild, own, status.run, drawn, width / total),
  });
  render(byId("axis"), [total, step, folds.map((fold) => [drawn(fold.start), fold.drawn, fold.end - fold.start])], drawAxis);
  render(byId("time-spent"), timeSpent(all), (rows) =>
    rows.map(([activity, time]) => h("span", { "data-state": COLOURED_AS[activity] }, `${activity} `, h("b", {}, time))));
}

function showLane(track, spans, run, drawn, pixelsPerSecond) {
  syncChildren(track, spans, {
    key: (span) => `${span.dispatch} ${span.start} ${span.activity}`,
    create: (span) => h("div.span", { onclick: () => openSpan(run, span) }),
    update(bar, { task, entrant, activity, start, end, failed }) {
      const name = entrant ? `${entrant.task} entrant ${entrant.number}` : task;
      const [from, to] = [drawn(start), drawn(end)];
      const label = (to - from) * pixelsPerSecond > (name.length + 1) * LETTER_PIXELS ? name : "";
      if (!isStale(bar, [Math.round(from * 100), Math.round(to * 100), failed, label])) return;
      setText(bar, label);
      set(bar, {
        "--from": from,
        "--length": to - from,
        "data-state": failed ? "failed" : COLOURED_AS[activity],
        title: `${name}: ${activity}, ${duration(end - start)}${failed ? "; the attempt failed" : ""}`,
      });
    },
  });
}

function openSpan(run, { task, entrant }) {
  if (entrant) openEntrants({ run, id: entrant.task });
  else navigate({ task: taskName(run, task) });
}

/** Return the idle periods that are long compared with the work, such as a night spent waiting for an answer. */
function idleFolds(spans, started, end) {
  const gaps = [];
  let reached = started;
  for (const span of [...spans.filter(({ activity }) => activity !== "asking"), { start: end, end }]) {
    if (span.start > reached) gaps.push({ start: reached, end: span.start });
    reached = Math.max(reached, span.end);
  }
  const busy = Math.max(end - started - sum(gaps.map((gap) => gap.end - gap.start)), 1);
  const drawn = 2 ** Math.round(Math.log2(busy / 8)); // in steps, like the scale
  return gaps
    .filter((gap) => gap.end - gap.start > Math.max(busy / 2, MIN_FOLD_SECONDS))
    .map((gap) => ({ ...gap, drawn, saved: gap.end - gap.start - drawn }));
}

const fractionPassed = ({ start, end }, time) => Math.min(Math.max((time - start) / (end - start), 0), 1);

function drawAxis([total, step, folds]) {
  const ticks = [];
  for (let at = 0; at < total; at += step) {
    const saved = sum(folds.filter(([from]) => from < at).map(([, length, real]) => real - length));
    const isCrowded = folds.some(([from, length]) => at > from - step / 2 && at < from + length);
    if (!isCrowded && at + step / 2 <= total) ticks.push(h("span.tick", { "--from": at }, duration(at + saved)));
  }
  const fold = ([from, length, real]) => h("span.fold", { "--from": from, "--length": length }, `${duration(real)} idle`);
  return [ticks, folds.map(fold)];
}

function timeSpent(spans) {
  const groups = Map.groupBy(spans, (span) => span.activity);
  return Object.keys(COLOURED_AS)
    .filter((activity) => groups.has(activity))
    .map((activity) => [activity, duration(sum(groups.get(activity).map((span) => span.end - span.start)))]);
}
