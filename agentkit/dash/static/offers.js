// The actions that a task's state allows. The list shows the first of them, and the panel all.

import { draftAbout, draftText } from "./drafts.js";
import { hasSucceeded, isActive } from "./format.js";
import { asSeen, taskName } from "./route.js";

const GIVEN_UP = ["discarded", "reverted", "dropped"];
const NOTE_NOT_SENT = "Your note will not be sent to the worker. It is kept as a draft.";

/** Return the offers for a task, the likeliest first. One with `needs` sends the user's text. */
export function taskOffers(task) {
  const { id, state, verdicts, paused, questions } = task;
  const isPending = isActive(task) || state === "waiting";
  const isLanded = state === "landed";
  const canResume = ["failed", "interrupted", "cancelled"].includes(state) && !GIVEN_UP.includes(task.reason);
  const waitsForRun = state === "waiting" && !paused && task.hint?.includes("agentkit resume");
  const canAccept = verdicts.includes("accept") && !task.accepted;
  const isDismissal = !hasSucceeded(task) && state !== "held";
  if (task.reason === "stuck") return [{ action: "restart", label: "Restart run", name: task.run }];
  const offers = [
    canAccept && !isDismissal && {
      action: "accept",
      label: state === "held" ? "Accept and land" : "Accept",
      isVerdict: true,
    },
    state === "asking" && {
      action: "answer",
      label: questions.length > 1 ? `Answer all ${questions.length}` : "Answer",
      needs: questions.length > 1 ? "Type one answer for all the questions" : "Type an answer",
      isVerdict: true,
    },
    (canResume || paused) && { action: "resume", label: "Resume", isVerdict: canResume },
    canAccept && isDismissal && { action: "accept", label: "Dismiss", isVerdict: true },
    waitsForRun && { action: "resume", label: "Resume run", name: task.run },
    isPending && { action: "send", label: "Send", needs: "Type a message to the worker" },
    verdicts.includes("redo") && {
      action: "redo",
      label: "Redo with note",
      needs: "Say what the worker should do differently",
      isVerdict: true,
      warning: isLanded && `Revert ${id} in a new commit, and have a worker do it again?`,
    },
    state === "waiting" && !paused && { action: "pause", label: "Pause task" },
    (isPending || state === "asking") && { action: "cancel", label: "Cancel task", warning: `Stop ${id}? Its work is kept.` },
    verdicts.includes("revert") && {
      action: isLanded ? "revert" : "discard",
      label: isLanded ? "Revert" : "Discard",
      style: ".danger",
      isVerdict: true,
      warning: isLanded ? `Undo ${id} in a new commit? Any checks must pass first.` : `Discard the work of ${id}? The task stays open in the plan.`,
    },
  ];
  return offers.filter(Boolean).map((offer) => ({ name: taskName(task.run, id), ...(offer.isVerdict && { seen: asSeen(task) }), ...offer }));
}

/** Return the offer to land one entrant of a task's race. */
export function entrantOffer(task, { number, won, reason }) {
  const replaces = task.race && !won ? `, in place of entrant ${task.race.winner}` : "";
  const approves = reason === "tests-changed" ? " This approves its edits to the tests." : "";
  return {
    action: "land-entrant",
    name: taskName(task.run, task.id),
    entrant: number,
    label: `Land entrant ${number}`,
    seen: asSeen(task),
    isVerdict: true,
    warning: `Check entrant ${number} of ${task.id} again and land it${replaces}?${approves}`,
  };
}

/** Return what the user must confirm first, if anything. That includes a note that would go unsent. */
export function warningFor(task, { warning, needs, isVerdict }) {
  const leavesNote = isVerdict && !needs && draftText(draftAbout(task)).trim();
  return [warning, leavesNote && NOTE_NOT_SENT].filter(Boolean).join(" ");
}
