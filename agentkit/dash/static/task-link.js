// The line that names a task in a list, and opens its panel.

import { h } from "./dom.js";
import { navigate, taskName } from "./route.js";

export const openTask = (task) => navigate({ task: taskName(task.run, task.id), tab: null, review: null });

export const openEntrants = (task) => navigate({ task: taskName(task.run, task.id), tab: "entrants", review: null });

export const taskLink = (task) =>
  h(
    "button.task-link",
    { type: "button", value: taskName(task.run, task.id), onclick: () => openTask(task) },
    h("span.id", {}, task.id),
    h("span.title", {}, task.title),
    task.branchLabel && h("span.branch", {}, task.branchLabel),
  );
