// Action buttons: confirming an action that is hard to undo, sending it, and showing its result.

import { byId, h, set, setText, syncChildren } from "./dom.js";
import { counted } from "./format.js";
import { Refusal, post } from "./server.js";
import { toast } from "./toast.js";
import { forPage, withCode } from "./wording.js";

const pausedNote = ({ paused }) => (paused ? " The run is paused." : "");
const restoreNote = ({ restore }) => (restore ? ` To restore the work, run \`${restore}\`.` : "");
const dependentsNote = ({ dependents }) =>
  dependents.length ? ` These landed tasks depend on it: ${dependents.join(", ")}.` : "";
const landingNote = (tasks) => `Checking ${tasks.join(", ")} again before landing.`;

const OUTCOMES = {
  answer({ task, remaining, paused }) {
    if (remaining.length) return `Answer saved. ${task} has ${counted(remaining.length, "more question")}.`;
    return `Answered ${task}.${pausedNote({ paused })}`;
  },
  send: (result) => `The worker of ${result.task} will get your message.${pausedNote(result)}`,
  pause: () => "Paused. Running workers continue.",
  resume: () => "Resumed.",
  restart: () => "Restarted the run.",
  cancel: () => "Cancelled. The work is kept.",
  "cancel-all": () => "Cancelled every run. The work is kept.",
  land: (result) => landingNote(result.tasks),
  "land-entrant": (result) => landingNote(result.tasks),
  discard: (result) => `Discarded the work of ${result.task}.${restoreNote(result)}`,
  accept: (result) => (result.landing.length ? landingNote(result.landing) : `Accepted ${result.task}.`),
  redo: (result) => `A worker will redo ${result.task} with your note.${pausedNote(result)}${dependentsNote(result)}`,
  revert: (result) => `Reverted ${result.task}.${dependentsNote(result)}${restoreNote(result)}`,
};

/**
 * Give `parent` one button for each offer. An offer has an `action`, the `name` of its task or run,
 * a `label`, and maybe a `style`, a `warning` to confirm, and `isDisabled`. `seen` is from `asSeen`:
 * if the tasks change, so does the button.
 */
export function showOffers(parent, offers, press = pressOffer) {
  syncChildren(parent, offers.filter(Boolean), {
    key: ({ action, name, label, seen, isDisabled }) => JSON.stringify([action, name, label, seen, isDisabled]),
    create: ({ label, style = "", isDisabled }) => h(`button.action${style}`, { disabled: isDisabled ? "" : null }, label),
    update(button, offer) {
      button.onclick = () => press(button, offer);
    },
  });
}

const pressOffer = (button, { action, name, seen, warning }) => act(button, action, { name, seen }, warning);

/** Send an action, and resolve to whether it succeeded. `button` is busy meanwhile. */
export async function act(button, action, body, warning) {
  if (button.hasAttribute("aria-busy")) return false;
  if (warning && !(await confirmed(warning, button.textContent))) return false;
  set(button, { "aria-busy": true });
  try {
    const result = await post(action, body);
    toast(withCode(OUTCOMES[action](result)), { stays: result?.restore || result?.dependents?.length });
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    toast(forPage(error.message), { isError: true });
    return false;
  } finally {
    set(button, { "aria-busy": null });
  }
}

/** Show a warning in a dialog, and resolve to whether the user agreed. */
function confirmed(warning, label) {
  const dialog = byId("confirm");
  setText(byId("confirm-text"), warning);
  setText(byId("confirm-yes"), label);
  byId("confirm-yes").onclick = () => dialog.close("yes");
  byId("confirm-no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
