// Ignores a press of an action button that the user cannot have meant. That is a press that closely
// follows another, as in a double click, or a click on a button that has only just got to its place.
//
// An action button has the class `action`. It never changes what it does: a new one replaces it.

import { set } from "./dom.js";
import { toast } from "./toast.js";

const REACTION_MS = 700;
const TOLERANCE_PIXELS = 4;

const places = new WeakMap();
const timers = new WeakMap();
let lastPress = -Infinity;

/** Record where each action button is. If `isRedraw`, one that has moved starts its wait again. */
function measure(isRedraw) {
  for (const button of document.querySelectorAll(".action")) {
    const { x, y, width } = button.getBoundingClientRect();
    const before = places.get(button);
    const isNewHere = !before || (isRedraw && Math.hypot(x - before.x, y - before.y, width - before.width) > TOLERANCE_PIXELS);
    places.set(button, { x, y, width, since: isNewHere ? performance.now() : before.since });
    if (isNewHere) showWait(button);
  }
}

/** Show the user that a button will ignore clicks for a moment. */
function showWait(button) {
  set(button, { "aria-disabled": true });
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => set(button, { "aria-disabled": null }), REACTION_MS));
}

function checkClick(event) {
  const button = event.target.closest(".action");
  if (!button) return;
  const now = performance.now();
  const isRepeat = now - lastPress < REACTION_MS;
  const isByPointer = event.detail > 0; // the keyboard's focus moves with its button
  const isMisplaced = isByPointer && now - places.get(button).since < REACTION_MS;
  lastPress = now;
  document.querySelectorAll(".action").forEach(showWait);
  if (!isRepeat && !isMisplaced) return;
  event.preventDefault();
  event.stopPropagation();
  if (!isRepeat) toast("The page changed just as you clicked, so nothing was done.");
}

function ignoreHeldEnter(event) {
  if (event.repeat && event.key === "Enter" && event.target.matches(".action, form input")) event.preventDefault();
}

export function guardActions() {
  const everything = { subtree: true, childList: true, attributes: true, characterData: true };
  new MutationObserver(() => measure(true)).observe(document.body, everything);
  addEventListener("scroll", () => measure(false), { capture: true, passive: true });
  addEventListener("resize", () => measure(false));
  addEventListener("click", checkClick, { capture: true });
  addEventListener("keydown", ignoreHeldEnter, { capture: true });
  measure(true);
}
