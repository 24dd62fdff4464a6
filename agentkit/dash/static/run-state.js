// A run's state, as the user should read it: a run that ended with failures has not just "finished".

import { joined } from "./format.js";

const COLOURED_AS = {
  running: "running", paused: "paused", "needs-input": "asking", interrupted: "interrupted",
  finished: "done", cancelled: "cancelled", stuck: "failed", dead: "failed",
};
/** The states of tasks that keep a run from being a success, the worst first. */
const UNFINISHED = ["failed", "blocked", "held", "asking", "interrupted", "paused", "cancelled", "skipped", "waiting"];

/** Return the `text` and the `colour` for a run's state, given the number of its tasks in each state. */
export function runState({ state, health }, counts) {
  if (health === "stuck" || health === "dead") return { text: health, colour: COLOURED_AS[health] };
  const left = UNFINISHED.filter((each) => counts[each]);
  if (state === "finished" && left.length) {
    return { text: joined(...left.slice(0, 2).map((each) => `${counts[each]} ${each}`)), colour: left[0] };
  }
  const text = joined(state.replace("-", " "), counts.failed && `${counts.failed} failed`);
  return { text, colour: COLOURED_AS[state] };
}
