// Sorting the list of what needs the user into groups, and folding the tasks that are alike.

import { notableFlags } from "./flags.js";
import { counted, hasSucceeded, shownState, sum } from "./format.js";
import { taskName } from "./route.js";

const FEWEST_FOLDED = 4;

const GROUPS = [
  { title: "Questions", colour: "asking", has: ({ state }) => state === "asking" },
  { title: "Held", colour: "held", has: ({ state }) => state === "held" },
  { title: "Failed, blocked or stopped", colour: "failed", has: (task) => !hasSucceeded(task) },
  { title: "Landed with a flag", colour: "flagged", has: (task) => notableFlags(task).length > 0 },
  { title: "Landed without checks", colour: "waiting", has: () => true, isRoutine: true },
];

/** Return the groups that have tasks, each with its `tasks` and their `count`. Questions count singly. */
export function grouped(tasks) {
  const members = Map.groupBy(tasks, (task) => GROUPS.find(({ has }) => has(task)));
  return GROUPS.filter((group) => members.has(group)).map((group) => ({
    ...group,
    tasks: members.get(group),
    count: sum(members.get(group).map((task) => task.questions.length || 1)),
  }));
}

/** Return a group's rows. A row is one task, or a fold: several tasks that have the same cause. */
export function rowsOf({ tasks, isRoutine }) {
  if (isRoutine) return [{ key: "routine", fold: tasks }];
  const nameOf = (task) => taskName(task.run, task.id);
  const causeOf = (task) => (notableFlags(task).length ? nameOf(task) : JSON.stringify([task.run, task.state, task.message]));
  const alike = Map.groupBy(tasks, causeOf);
  const isFolded = (members) => members.length >= FEWEST_FOLDED;
  return [
    ...tasks.filter((task) => !isFolded(alike.get(causeOf(task)))).map((task) => ({ key: nameOf(task), task })),
    ...[...alike].filter(([, members]) => isFolded(members)).map(([key, fold]) => ({ key, fold })),
  ];
}

/** Return short counts for the header and the tab's title, such as "2 failed", each with its colour. */
export function headlines(tasks) {
  const counts = new Map();
  for (const task of grouped(tasks).filter(({ isRoutine }) => !isRoutine).flatMap((group) => group.tasks)) {
    const kind = hasSucceeded(task) ? "flagged" : shownState(task);
    counts.set(kind, (counts.get(kind) ?? 0) + (task.questions.length || 1));
  }
  return [...counts].map(([kind, count]) => ({
    colour: kind,
    count,
    text: kind === "asking" ? counted(count, "question") : `${count.toLocaleString("en")} ${kind}`,
  }));
}
