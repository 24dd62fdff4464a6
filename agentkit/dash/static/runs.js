// Past runs, newest first.

import { stateBar } from "./board.js";
import { byId, h, render, set, syncChildren } from "./dom.js";
import { compact, duration, joined, moment, ordered } from "./format.js";
import { runPill } from "./header.js";
import { hashFor } from "./route.js";

export function showRuns(runs, current) {
  syncChildren(byId("runs"), runs, {
    key: ({ run }) => run,
    create: ({ run }) => h("a.run", { href: hashFor({ run, task: null, tab: null, review: null }) }),
    update(link, past) {
      set(link, { "aria-current": past.run === current || null });
      render(link, past, draw);
    },
  });
}

function draw({ run, state, plan, title, target, started, ended, counts, tokens }) {
  const states = ordered(counts).map(([name, count]) => `${count} ${name}`).join(", ");
  return [
    h("span.id", {}, run),
    runPill(state),
    h("span", {}, `${title ?? plan ?? "several tasks"} → ${target}`),
    h("span.bar", { role: "img", "aria-label": states, title: states }, stateBar(counts)),
    h("span.quiet", {}, joined(moment(started), ended && duration(ended - started), tokens && `${compact(tokens)} tokens`)),
  ];
}
