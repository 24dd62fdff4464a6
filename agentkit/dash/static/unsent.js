// Drafts that have no text field on display, such as the answer to a question that has gone.

import { byId, h, setText, syncChildren } from "./dom.js";
import { deleteDraft, draftsWithoutField } from "./drafts.js";

export function showUnsent() {
  const drafts = draftsWithoutField();
  byId("unsent").hidden = !drafts.length;
  syncChildren(byId("drafts"), drafts, {
    key: ({ id, title, question }) => JSON.stringify([id, title, question]),
    create: ({ id, title, question }) =>
      h("div.draft", {},
        h("div.words", {}, h("p.quiet", {}, question ? `Your answer to ${id}: ${question}` : `Your note on ${id}: ${title}`), h("p.prose")),
        h("button.action", {}, "Delete")),
    update(row, draft) {
      setText(row.querySelector(".prose"), draft.text);
      row.lastElementChild.onclick = () => deleteDraft(draft, draft.text);
    },
  });
}
