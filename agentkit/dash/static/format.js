// Formatting states, durations and counts.

/** The mark of each state, in the order of the progress bar, so that colour is never the only sign. */
export const MARKS = {
  landed: "✓", done: "✓", held: "◆", checking: "◑", running: "●", asking: "?", blocked: "!",
  failed: "×", interrupted: "■", paused: "‖", cancelled: "–", skipped: "»", waiting: "○",
};

/** Return a task's state as the page shows it. A paused or a stuck task will not continue by itself. */
export function shownState({ state, paused, reason }) {
  if (reason === "stuck") return "stuck";
  return (paused || reason === "paused") && state === "waiting" ? "paused" : state;
}

export const hasSucceeded = (task) => task.state === "landed" || task.state === "done";
export const isActive = (task) => task.state === "running" || task.state === "checking";

export function duration(seconds) {
  const whole = Math.round(seconds);
  const twoDigits = (number) => String(number).padStart(2, "0");
  if (whole >= 3600) return `${Math.floor(whole / 3600)}h${twoDigits(Math.floor(whole / 60) % 60)}m`;
  if (whole >= 60 && whole % 60 === 0) return `${whole / 60}m`;
  if (whole >= 60) return `${Math.floor(whole / 60)}m${twoDigits(whole % 60)}s`;
  return seconds < 0.95 && seconds >= 0.05 ? `${seconds.toFixed(1)}s` : `${whole}s`;
}

const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const compact = (number) => short.format(number);
export const moment = (seconds) => day.format(seconds * 1000);
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const dollars = (cost) => (cost ? `$${cost.toFixed(2)}` : "");
export const joined = (...facts) => facts.filter(Boolean).join(" · ");
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function tokens(tasks) {
  const total = sum(tasks.map((task) => task.tokens));
  const isGuess = tasks.some((task) => task.tokens && task.basis === "estimated");
  return total ? `${isGuess ? "~" : ""}${compact(total)} tokens` : "";
}

/** Return the number of tasks in each state. */
export function tally(tasks) {
  const counts = {};
  for (const state of tasks.map(shownState)) counts[state] = (counts[state] ?? 0) + 1;
  return counts;
}

/** Return `[state, count]` for each state that occurs, in the order of `MARKS`. */
export const ordered = (counts) =>
  Object.keys(MARKS).filter((state) => counts[state]).map((state) => [state, counts[state]]);
