// The contents of the tabs in a task's panel.

import { h } from "./dom.js";
import { counted, duration, joined, tokens } from "./format.js";
import { navigate } from "./route.js";

const MAX_DIFF_LINES = 5000;
const ACCEPTORS = {
  plan: "Allowed by the task's “tests: change”.",
  reviewer: "Approved by a reviewer.",
  user: "Accepted by the user.",
};

export const placeholder = (why) => h("p.quiet", {}, why);

const section = (title, ...content) => h("section", {}, h("h3", {}, title), content);
const prose = (text) => h("p.prose", {}, text);
const listed = (title, items, draw) => items.length && section(title, h("ul", {}, items.map((item) => h("li", {}, draw(item)))));
const pill = (state, text = state) => h("span.pill", { "data-state": state }, text);

export function summary(task) {
  const last = task.dispatches.at(-1);
  return [
    (task.message || task.hint) &&
      h("p.notice", { "data-state": task.state }, joined(task.failure, task.message), task.hint && h("small", {}, task.hint)),
    task.action && section("Current activity", prose(task.action)),
    task.tests_changed && changedTests(task.tests_changed, last?.old_judge),
    listed("Changed CI workflows", task.ci_changed, (path) => h("code", {}, path)),
    task.summary && section("Summary", prose(task.summary)),
    task.story_complete_reason && section("Story", prose(task.story_complete_reason)),
    listed("Artifacts", task.artifacts, (artifact) => h("code", {}, artifact)),
    task.text !== task.title && section("Task", prose(task.text)),
    listed("Findings", task.findings, finding),
    listed("Child tasks and reviewers", task.children, child),
    last && !task.action && section("Checks", checksOf({ ...last, failure: null }, task)),
    listed("Changed undeclared files", task.undeclared, (path) => h("code", {}, path)),
    listed("Answers", task.answers, ({ question, text }) => [h("span.quiet", {}, question.question), prose(text)]),
    listed("Messages", task.messages, ({ text, state }) => [pill(state === "queued" ? "held" : "done", state), prose(text)]),
    (task.commit || task.branch) && section(task.commit ? "Commit" : "Work saved on branch", h("code", {}, task.commit ?? task.branch)),
    !last && placeholder("This task has not started."),
  ];
}

function changedTests({ edits, check, accepted_by }, oldJudge) {
  const edit = ({ path, change }) => h("li", {}, pill("held", change), h("code", {}, path));
  return section(
    "Changed what the tests expect",
    h("ul", {}, edits.map(edit)),
    h("p", {}, "Without these edits, ", h("code", {}, check), " fails. ", ACCEPTORS[accepted_by] ?? "Not accepted."),
    oldJudge?.reason && prose(`${oldJudge.reviewer}: ${oldJudge.reason}`),
    oldJudge?.output && h("pre", {}, oldJudge.output),
  );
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
  return attempts.length ? attempts : placeholder("This task has not started.");
}

function checksOf({ checks: ran, failure, message, output }, task) {
  const row = ({ command, exit_code, seconds }) =>
    h("li", {}, exit_code ? pill("failed", `exit ${exit_code}`) : pill("landed", "passed"), h("code", {}, command), h("span.quiet", {}, duration(seconds)));
  return [
    ran.length ? h("ul", {}, ran.map(row)) : placeholder(task.checked ? "No check has run." : "No checks are configured."),
    failure && h("p.notice", { "data-state": "failed" }, `${failure}: ${message}`),
    output && h("pre", {}, output),
  ];
}

/** Return a function that draws a list of named texts, or `whenNone` if the list is empty. */
export const documents = (whenNone) => (found) => {
  if (!found.length) return placeholder(whenNone);
  const cutNote = "Only the end is shown. Run `agentkit logs` for more.";
  return found.map(({ name, text, cut }) => section(name, cut && placeholder(cutNote), h("pre", {}, text)));
};

export function diff({ text, cut }) {
  if (!text) return placeholder("No changes have been saved yet.");
  const lines = text.replace(/\n$/, "").split("\n");
  const files = [];
  let isInHunk = false;
  for (const line of lines.slice(0, MAX_DIFF_LINES)) {
    if (line.startsWith("diff ") || !files.length) {
      files.push({ name: line.replace(/^diff --git a\/(.*) b\/\1$/, "$1"), rows: [] });
      isInHunk = false;
      continue;
    }
    isInHunk ||= line.startsWith("@@");
    if (!isInHunk && /^(index|---|\+\+\+) /.test(line)) continue;
    const kind = isInHunk ? { "+": ".added", "-": ".removed", "@": ".quiet" }[line[0]] : ".quiet";
    files.at(-1).rows.push(h(`span${kind ?? ""}`, {}, `${line}\n`));
  }
  return [
    files.map(({ name, rows }) => h("details.file", { open: "" }, h("summary", {}, name), h("pre", {}, rows))),
    (cut || lines.length > MAX_DIFF_LINES) && h("p.notice", {}, "The diff is truncated. Run `agentkit diff` to see all of it."),
  ];
}
