// What the user has typed and not sent. It is kept in the browser's storage, so it outlasts a
// redraw, a reload and a restart of the server.
//
// A draft is about a task, and an answer also about its questions. The run is left out, because a
// later run may take the task over.

import { stored } from "./storage.js";

const PREFIX = `draft ${document.documentElement.dataset.repository} `;
const listeners = [];

const keyOf = ({ id, title, target, questions }) => PREFIX + JSON.stringify({ id, title, target, questions });

/** Return what a draft for a task is about. By default, it answers all of the task's open questions. */
export const draftAbout = ({ id, title, target, questions }, asked = questions) =>
  ({ id, title, target, questions: asked.map(({ question, context }) => ({ question, context })) });

export const draftText = (about) => stored.get(keyOf(about)) ?? "";
export const onDraftChange = (listener) => listeners.push(listener);

/** Return the drafts that no text field outside `parent` shows, each as what it is about and its `text`. */
export function draftsWithoutField(parent) {
  const shown = new Set(visibleFields().filter((field) => !parent.contains(field)).map((field) => field.dataset.draft));
  const keys = stored.keys().filter((key) => key.startsWith(PREFIX) && !shown.has(key)).sort();
  return keys.map((key) => ({ ...JSON.parse(key.slice(PREFIX.length)), text: stored.get(key) }));
}

/** Make a text field show and save the draft about something. Null empties and detaches it. */
export function attachDraft(field, about) {
  if (about) field.dataset.draft = keyOf(about);
  else delete field.dataset.draft;
  showDraft(field);
}

/** Call `redraw`. If that replaces the field that is being typed in, the new field takes the focus. */
export function keepingFocus(redraw) {
  const field = document.activeElement;
  const { selectionStart, selectionEnd } = field;
  redraw();
  if (!field.dataset.draft || document.activeElement === field) return;
  const successor = visibleFields().find((other) => other.dataset.draft === field.dataset.draft);
  successor?.focus();
  successor?.setSelectionRange(selectionStart, selectionEnd);
}

/** Delete a draft, unless the user has changed it since it was `text`. */
export function deleteDraft(about, text) {
  if (draftText(about) === text) save(keyOf(about), "");
}

function save(key, text) {
  stored.set(key, text);
  announceChange();
}

function announceChange() {
  document.querySelectorAll("[data-draft]").forEach(showDraft);
  listeners.forEach((listener) => listener());
}

const visibleFields = () => [...document.querySelectorAll("[data-draft]")].filter((field) => field.checkVisibility());

function showDraft(field) {
  const text = stored.get(field.dataset.draft) ?? "";
  if (field.value !== text) field.value = text;
}

addEventListener("input", ({ target }) => {
  if (target.dataset.draft) save(target.dataset.draft, target.value);
});
addEventListener("storage", announceChange);
