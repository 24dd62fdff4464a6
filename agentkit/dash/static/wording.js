// Rewording agentkit's messages and hints, which are written for a terminal.

import { h } from "./dom.js";

const PLACES = {
  diff: "the Diff tab", logs: "the Log tab", runs: "the Runs card", show: "the task's panel",
  status: "the list of runs", wait: "the run's page",
};
const BUTTONS = {
  answer: "Answer", cancel: "Cancel", discard: "Discard", land: "Accept and land", pause: "Pause",
  resume: "Resume", revert: "Revert", review: "Review", send: "Redo with note",
};
// A command in backticks, or a bare one that ends in the quoted text to send.
const COMMAND = /(run |use )?(?:`agentkit ([a-z]+)(?: [^`]*)?`|agentkit (answer|send) \S+ "[^"]*")/g;

/**
 * Return a message as text and elements. A command becomes the name of the button or the tab that
 * does the same, except for the commands in `withoutButton`.
 */
export function forPage(message, withoutButton = []) {
  const reworded = message.replace(COMMAND, (whole, verb, quoted, bare) => {
    const command = quoted ?? bare;
    if (Object.hasOwn(PLACES, command)) return `${verb ? "open " : ""}${PLACES[command]}`;
    if (!Object.hasOwn(BUTTONS, command) || withoutButton.includes(command)) return whole;
    return `${verb ? "press " : ""}“${BUTTONS[command]}”`;
  });
  return withCode(capitalised(reworded));
}

/** Return why a task is in its state. A blocked task's message is its worker's, and is not reworded. */
export const taskMessage = ({ state, message }, withoutButton) => (state === "blocked" ? withCode(message) : forPage(message, withoutButton));

export const plainMessage = (task) => h("span", {}, taskMessage(task)).textContent;

/** Return text and elements, with what is in backticks set as code. */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** A first word with a digit or a sign in it may be an id or a path, and keeps its case. */
const capitalised = (text) => text.replace(/^[a-z](?=[a-z']* )/, (letter) => letter.toUpperCase());
