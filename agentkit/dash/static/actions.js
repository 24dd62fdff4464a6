// Sending an action to the server: confirming it if it is hard to undo, and showing its result.

import { byId, h, set } from "./dom.js";
import { post } from "./server.js";

const pausedNote = ({ paused }) => (paused ? " The run is paused." : "");
const restoreNote = ({ restore }) => (restore ? ` To restore it: ${restore}` : "");
const dependentsNote = ({ dependents }) =>
  dependents.length ? ` These landed tasks depend on it: ${dependents.join(", ")}.` : "";

const OUTCOMES = {
  answer: (result) => (result.remaining.length ? "Answer saved. The task has more open questions." : `Answered ${result.task}.${pausedNote(result)}`),
  send: (result) => `Message ${result.message} to ${result.task} is queued.${pausedNote(result)}`,
  pause: () => "Paused. Running workers continue.",
  resume: () => "Resumed.",
  cancel: () => "Cancelled. The work is kept.",
  land: (result) => `Checking again, then landing: ${result.tasks.join(", ")}.`,
  discard: (result) => `Discarded the work of ${result.task}.${restoreNote(result)}`,
  accept: (result) => `Accepted ${result.task}${result.landing.length ? `; landing ${result.landing.join(", ")}` : ""}.`,
  redo: (result) => `A worker will redo ${result.task} with your note.${pausedNote(result)}${dependentsNote(result)}`,
  revert: (result) => `Reverted ${result.task}.${dependentsNote(result)}${restoreNote(result)}`,
};

/** Send an action, and resolve to whether it succeeded. `button` is disabled meanwhile. */
export async function act(button, action, body, warning) {
  if (button.ariaDisabled === "true") return false;
  if (warning && !(await confirmed(warning, button.textContent))) return false;
  set(button, { "aria-disabled": true });
  try {
    const result = await post(action, body);
    toast(OUTCOMES[action](result), { stays: result.restore || result.dependents?.length });
    return true;
  } catch (error) {
    toast(error.message, { stays: true, isError: true });
    return false;
  } finally {
    set(button, { "aria-disabled": null });
  }
}

/** Show a short message. It goes after four seconds, unless `stays` is set. */
export function toast(text, { stays, isError } = {}) {
  const close = h("button.bare", { "aria-label": "Dismiss", onclick: () => note.remove() }, "×");
  const note = h("div.toast", { "data-state": isError ? "failed" : "landed" }, h("span", {}, text), close);
  byId("toasts").append(note);
  if (!stays) setTimeout(() => note.remove(), 4000);
}

/** Show a warning in a dialog, and resolve to whether the user agreed. */
function confirmed(warning, label) {
  const dialog = byId("confirm");
  byId("confirm-text").textContent = warning;
  byId("confirm-yes").textContent = label;
  byId("confirm-yes").onclick = () => dialog.close("yes");
  byId("confirm-no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
