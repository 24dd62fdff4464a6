// A task's flags: facts about its work that deserve a look, each with its evidence.

import { h, pill } from "./dom.js";
import { withCode } from "./wording.js";

/** Return a task's flags, except `unchecked`: in a repository with no checks, every task has that. */
export const notableFlags = (task) => task.flags.filter(({ kind }) => kind !== "unchecked");

const label = (flag) => pill("flagged", flag.label);

/** Return one line for each flag, with the start of its evidence. */
export const flagLines = (flags) =>
  flags.map((flag) => h("p.flag", {}, label(flag), h("span.quiet", {}, withCode(flag.evidence.join(", ")))));

/** Return a list of the flags with all their evidence. */
export const flagList = (flags) =>
  h("ul.flags", {}, flags.map((flag) =>
    h("li", {}, label(flag), h("div", {}, flag.evidence.map((line) => h("p", {}, withCode(line)))))));
