// The contents of the tabs in a task's panel.

import { drawDiff } from "./diff.js";
import { h, pill } from "./dom.js";
import { raceResult } from "./entrants.js";
import { flagList } from "./flags.js";
import { counted, duration, joined, shownState, tokens } from "./format.js";
import { navigate } from "./route.js";
import { forPage, taskMessage } from "./wording.js";

const ACCEPTORS = {
  plan: "Allowed by the task's “tests: change”.",
  reviewer: "Approved by a reviewer.",
  user: "Accepted by the user.",
};

const NO_WINNER = "The race has no winner yet. The Entrants tab shows each entrant's work.";

const placeholder = (why) => h("p.quiet", {}, why);

const section = (title, ...content) => h("section", {}, h("h3", {}, title), content);
const prose = (text) => h("p.prose", {}, text);
const listed = (title, items, draw) => items.length && section(title, h("ul", {}, items.map((item) => h("li", {}, draw(item)))));

/** Return the task's latest attempt, unless that is a race with no entrant chosen. */
export const latestAttempt = (task) => (task.is_undecided ? undefined : task.dispatches.at(-1));

/** The top of the summary: why the task is in its state, its flags, and what the worker says. */
export function outcome(task) {
  const last = latestAttempt(task);
  return [
    task.state !== "asking" && (task.message || task.hint) && notice(task),
    task.failure && last?.output && h("pre.output", {}, last.output),
    task.action && section("Current activity", prose(task.action)),
    task.entrants.length && race(task),
    task.flags.length && section("Flags", flagList(task.flags)),
    task.tests_changed && changedTests(task.tests_changed, last?.old_judge),
    task.summary && section("The worker's summary", prose(task.summary)),
  ];
}

function race(task) {
  const compare = h("button", { onclick: () => navigate({ tab: "entrants" }) }, `Compare ${counted(task.entrants.length, "entrant")}`);
  return section("Race", raceResult(task), compare);
}

function notice(task) {
  const withoutButton = task.state === "held" ? [] : ["land"];
  return h(
    "p.notice",
    { "data-state": shownState(task) },
    task.message && taskMessage(task, withoutButton),
    task.hint && h("small", {}, forPage(task.hint, withoutButton)),
  );
}

/** The rest of the summary, below the diff. */
export function details(task) {
  const last = latestAttempt(task);
  return [
    task.story_complete_reason && section("Story", prose(task.story_complete_reason)),
    listed("Artifacts", task.artifacts, (artifact) => h("code", {}, artifact)),
    task.text !== task.title && section("Task", prose(task.text)),
    listed("Findings", task.findings, finding),
    listed("Child tasks and reviewers", task.children, child),
    last && !task.action && section("Checks", checksOf({ checks: last.checks }, task)),
    listed("Answers", task.answers, answer),
    listed("Messages", task.messages, ({ text, state }) => [pill(state === "queued" ? "held" : "done", state), prose(text)]),
    (task.commit || task.branch) && section(task.commit ? "Commit" : "Work saved on branch", h("code", {}, task.commit ?? task.branch)),
    !last && !task.is_undecided && placeholder("This task has not started."),
  ];
}

function changedTests({ check, accepted_by }, oldJudge) {
  const parts = [
    accepted_by && h("p", {}, "Without the task's edits to the tests, ", h("code", {}, check), " fails. ", ACCEPTORS[accepted_by]),
    oldJudge?.reason && prose(`${oldJudge.reviewer}: ${oldJudge.reason}`),
    oldJudge?.output && h("pre.output", {}, oldJudge.output),
  ];
  return parts.some(Boolean) && section("With the old tests", parts);
}

function answer({ question, text, is_automatic }) {
  return [is_automatic && pill("held", "assumed"), h("span.quiet", {}, question.question), prose(text)];
}

function finding(found) {
  const where = [found.path, found.line].filter(Boolean).join(":");
  return [found.severity && pill("held", found.severity), where && h("code", {}, where), prose(found.text)];
}

function child(spawned) {
  return [
    h("button.pill", { "data-state": spawned.state, onclick: () => navigate({ task: spawned.id }) }, `${spawned.id} ${spawned.state}`),
    h("span.quiet", {}, joined(spawned.mode === "review" && "read-only", tokens([spawned]))),
    prose(spawned.summary ?? spawned.action ?? spawned.title),
  ];
}

export function checks(task) {
  const attempts = task.dispatches.toReversed().map((dispatch) => {
    const { attempt, provider, model, slot, turns, id } = dispatch;
    const facts = joined(id, provider, model, slot && `worktree ${slot}`, counted(turns, "turn"), tokens([dispatch]));
    return section(`Attempt ${attempt}`, h("p.quiet", {}, facts), checksOf(dispatch, task));
  });
  if (task.is_undecided) return [placeholder(NO_WINNER), attempts];
  return attempts.length ? attempts : placeholder("This task has not started.");
}

function checksOf({ checks: ran, failure, message, output }, task) {
  const row = ({ command, exit_code, seconds }) =>
    h("li", {}, exit_code ? pill("failed", `exit ${exit_code}`) : pill("landed", "passed"), h("code", {}, command), h("span.quiet", {}, duration(seconds)));
  return [
    ran.length ? h("ul", {}, ran.map(row)) : placeholder(task.checked ? "No check has run." : "No checks are configured."),
    failure && h("p.notice", { "data-state": "failed" }, forPage(message)),
    output && h("pre", {}, output),
  ];
}

/** Return a function that draws a list of named texts, or `whenNone` if the list is empty. */
export const documents = (whenNone) => (found) => {
  if (!found.length) return placeholder(whenNone);
  const cutNote = () => placeholder(["Only the end is shown. ", h("code", {}, "agentkit logs"), " prints more."]);
  return found.map(({ name, text, cut }) => section(name, cut && cutNote(), h("pre", {}, text)));
};

export function changes({ files, is_undecided }) {
  if (is_undecided) return placeholder(NO_WINNER);
  return files.length ? drawDiff(files) : placeholder("No changes have been saved.");
}

export const changesIfAny = ({ files }) => drawDiff(files);
