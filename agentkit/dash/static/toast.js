// The short message at the bottom of the page. There is only ever one.

import { byId, h } from "./dom.js";

const SECONDS = 4;
const ERROR_SECONDS = 12;

/** Show text or elements in place of the last message. It goes by itself, unless `stays` is set. */
export function toast(content, { stays, isError } = {}) {
  const close = h("button.bare", { "aria-label": "Dismiss", onclick: () => note.remove() }, "×");
  const note = h("div.toast", { "data-state": isError ? "failed" : "running" }, h("span", {}, content), close);
  byId("toasts").replaceChildren(note);
  if (!stays) setTimeout(() => note.remove(), 1000 * (isError ? ERROR_SECONDS : SECONDS));
}
