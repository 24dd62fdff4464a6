// Forms for the open questions. A form is never redrawn, so it keeps the focus.

import { act } from "./actions.js";
import { h, syncChildren } from "./dom.js";
import { attachDraft, deleteDraft, draftAbout } from "./drafts.js";
import { asSeen, taskName } from "./route.js";
import { taskLink } from "./task-link.js";

/** Return the open questions of tasks, each with its task. */
export const openQuestions = (tasks) => tasks.flatMap((task) => task.questions.map((asked) => ({ task, asked })));

/** Give `parent` a form for each question. The panel names the task, and has a text field of its own. */
export function showQuestions(parent, tasks, { isInPanel } = {}) {
  const open = openQuestions(tasks);
  const hasField = !isInPanel || open.length > 1;
  syncChildren(parent, open, {
    key: ({ task, asked }) => JSON.stringify([task.run, task.id, task.ended, asked]),
    create: (question) => form(question, { hasField, hasLink: !isInPanel }),
  });
}

function form({ task, asked }, { hasField, hasLink }) {
  const { id, question, context, options, recommended } = asked;
  const draft = draftAbout(task, [asked]);
  const answer = (button, text) =>
    act(button, "answer", { name: taskName(task.run, task.id), question: id, text, seen: asSeen(task) });
  const option = (text) =>
    h(
      text === recommended ? "button.action.primary" : "button.action",
      { type: "button", onclick: (event) => answer(event.currentTarget, text) },
      text,
      text === recommended && h("small", {}, " recommended"),
    );
  const input = h("input", {
    "aria-label": `Your answer to ${task.id}`,
    placeholder: options.length ? "Or type an answer" : "Your answer",
    autocomplete: "off",
    required: "",
  });
  attachDraft(input, draft);
  const send = h("button.action", {}, "Answer");

  async function onsubmit(event) {
    event.preventDefault();
    const text = input.value;
    if (await answer(send, text)) deleteDraft(draft, text);
  }

  const unlistedAdvice = recommended && !options.includes(recommended) ? [recommended] : [];
  return h(
    "form.question",
    { "data-state": "asking", onsubmit },
    hasLink && taskLink(task),
    h("div.words", {}, h("h3", {}, question), context && h("p.quiet", {}, context)),
    h("div.row", {}, [...options, ...unlistedAdvice].map(option), hasField && h("div.reply", {}, input, send)),
  );
}
