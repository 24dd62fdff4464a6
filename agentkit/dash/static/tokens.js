// Token use: the total for each provider, and the tasks that used the most.

import { byId, h, render, set, syncChildren } from "./dom.js";
import { compact, counted, sum } from "./format.js";
import { navigate, taskName } from "./route.js";

const SHOWN = 6;
const SERIES = 5;

export function showTokens({ status, tokens }) {
  const providers = new Map();
  for (const [provider, spent] of Object.values(tokens).flatMap(Object.entries)) {
    providers.set(provider, (providers.get(provider) ?? 0) + spent);
  }
  const names = [...providers.keys()].sort();
  const colour = (provider) => ({ "--colour": `var(--series-${names.indexOf(provider) % SERIES})` });
  render(byId("providers"), names.map((name) => [name, compact(providers.get(name))]), (rows) =>
    rows.map(([name, spent]) => h("span", colour(name), `${name} `, h("b", {}, spent))));

  const tasks = Object.entries(tokens).map(([id, parts]) => ({ id, parts, total: sum(Object.values(parts)) }));
  tasks.sort((one, other) => other.total - one.total);
  const rest = tasks.slice(SHOWN);
  const note = `${counted(rest.length, "other task")}: ${compact(sum(rest.map(({ total }) => total)))}`;
  byId("tokens-card").hidden = !tasks.length;
  set(byId("spenders"), { "data-note": rest.length ? note : null });
  syncChildren(byId("spenders"), tasks.slice(0, SHOWN), {
    key: ({ id }) => taskName(status.run, id),
    create: ({ id }) => h("button.spender", { onclick: () => navigate({ task: taskName(status.run, id) }) }),
    update: (row, { id, parts, total }) =>
      render(row, [parts, names, tasks[0].total], () => [
        h("span.id", {}, id),
        h("span.bar", { "--part": total / tasks[0].total }, Object.entries(parts).map(([name, spent]) =>
          h("span", { ...colour(name), "--share": spent, title: `${name}: ${counted(spent, "token")}` }))),
        h("span", {}, compact(total)),
      ]),
  });
}
