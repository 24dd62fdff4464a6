// Drafts whose text field has gone, such as the answer to a question that is no longer open. They
// get a field here, so that the user can finish a sentence and copy it.

import { byId, h, syncChildren } from "./dom.js";
import { attachDraft, deleteDraft, draftsWithoutField } from "./drafts.js";

export function showUnsent() {
  const drafts = draftsWithoutField(byId("unsent"));
  byId("unsent").hidden = !drafts.length;
  syncChildren(byId("drafts"), drafts, {
    key: (draft) => JSON.stringify({ ...draft, text: null }),
    create: drawDraft,
    update(row, draft) {
      row.lastElementChild.onclick = () => deleteDraft(draft, draft.text);
    },
  });
}

function drawDraft(draft) {
  const { id, title, questions } = draft;
  const asked = questions.map(({ question }) => question).join(" ");
  const field = h("textarea", { rows: 2 });
  attachDraft(field, draft);
  const about = h("span.quiet", {}, asked ? `Unsent answer to ${id}: ${asked}` : `Unsent note on ${id}: ${title}`);
  return h("div.draft", {}, h("label.words", {}, about, field), h("button.action", {}, "Delete"));
}
