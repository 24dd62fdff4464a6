// Cards for the open questions. A card is never redrawn, so it keeps what the user has typed.

import { act } from "./actions.js";
import { byId, h, syncChildren } from "./dom.js";
import { navigate, taskName } from "./route.js";

export function showQuestions({ status }) {
  const open = status.tasks.flatMap((task) => task.questions.map((question) => ({ task, question })));
  syncChildren(byId("questions"), open, {
    key: ({ task, question }) => JSON.stringify([status.run, task.id, question]),
    create: ({ task, question }) => card(taskName(status.run, task.id), task, question),
  });
}

function card(name, task, { id, question, context, options, recommended }) {
  const answer = (button, text) => act(button, "answer", { name, question: id, text });
  const input = h("input", {
    "aria-label": `Your answer to ${task.id}`,
    placeholder: options.length ? "Or type an answer" : "Your answer",
    required: "",
  });
  const send = h("button", {}, "Answer");
  const onsubmit = (event) => {
    event.preventDefault();
    answer(send, input.value);
  };
  const option = (text) =>
    h(
      text === recommended ? "button.primary" : "button",
      { type: "button", onclick: (event) => answer(event.currentTarget, text) },
      text,
      text === recommended && h("small", {}, " recommended"),
    );
  return h(
    "form.question.card",
    { "data-state": "asking", onsubmit },
    h("button.pill", { type: "button", title: task.title, onclick: () => navigate({ task: name }) }, `${task.id} asks`),
    h("div.words", {}, h("h2", {}, question), context && h("p.quiet", {}, context)),
    h("div.row", {}, options.map(option), input, send),
  );
}
