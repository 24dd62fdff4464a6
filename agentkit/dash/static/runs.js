// The list of runs: the live ones, and then the others, newest first.

import { showOffers } from "./actions.js";
import { stateBar } from "./board.js";
import { byId, h, pill, render, set, syncChildren } from "./dom.js";
import { compact, duration, joined, moment, ordered } from "./format.js";
import { route, runHash } from "./route.js";
import { runState } from "./run-state.js";

/** `troubled` has the health of the runs that are stuck or dead. */
export function showRuns(runs, troubled) {
  const live = runs.filter((run) => run.live);
  byId("runs-card").hidden = !runs.length;
  showOffers(byId("runs-actions"), [
    live.length > 1 && { action: "cancel-all", label: "Cancel all", warning: "Stop every worker of every live run? Their work is kept." },
  ]);
  syncChildren(byId("runs"), [...live, ...runs.filter((run) => !run.live)], {
    key: ({ run }) => run,
    create: ({ run }) => h("a.run", { href: runHash(run) }),
    update(link, past) {
      set(link, { "aria-current": past.run === route().run || null });
      render(link, { ...past, health: troubled.find(({ run }) => run === past.run)?.health }, draw);
    },
  });
}

function draw(past) {
  const { run, name, target, started, ended, counts, tokens } = past;
  const { text, colour } = runState(past, counts);
  const states = ordered(counts).map(([state, count]) => `${count} ${state}`).join(", ");
  return [
    h("span.name", { title: `${run}: ${name}` }, name),
    pill(colour, text),
    h("span.bar", { role: "img", "aria-label": states, title: states }, stateBar(counts)),
    h("span.quiet", {}, joined(`→ ${target}`, moment(started), ended && duration(ended - started), tokens && `${compact(tokens)} tokens`)),
  ];
}
