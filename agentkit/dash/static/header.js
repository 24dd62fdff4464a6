// The page's header and the tab's title.

import { byId, h, render, set, setText } from "./dom.js";
import { counted, joined, sum } from "./format.js";
import { headlines } from "./groups.js";
import { navigate, route, runHash } from "./route.js";

/**
 * `tasks` are those that need the user, and `toReview` the names of those that the Review button
 * goes through. `runState` is the state of the run on display, if there is one.
 */
export function showHeader({ repository, latest_run, troubled }, { tasks, toReview, runState }) {
  const counts = headlines(tasks);
  const troubles = [...new Set(troubled.map(({ health }) => `${health} run`))];
  const news = runState ? [counts.find(({ colour }) => colour === "asking")?.text, runState] : counts.map(({ text }) => text);
  document.title = joined(...troubles, ...news, repository, "agentkit");
  setText(byId("repository"), repository);

  const total = sum(counts.map(({ count }) => count));
  setText(byId("attention-count"), total ? total.toLocaleString("en") : "");
  set(byId("attention-count"), { "data-state": counts.some(({ colour }) => colour === "failed" || colour === "stuck") ? "failed" : counts[0]?.colour });
  render(byId("attention-counts"), route().run ? [] : counts, (shown) =>
    shown.map(({ colour, text }) => h("span.count", { "data-state": colour }, text)));
  showViewLinks(latest_run);

  const review = byId("review");
  review.hidden = !toReview.length;
  setText(review, `Review ${counted(toReview.length, "task")}`);
  review.onclick = () => navigate({ task: toReview[0], tab: null, review: "1" });
}

/** The link names its run, so a run that starts later does not change what is on display. */
function showViewLinks(latestRun) {
  const { run } = route();
  const link = byId("to-run");
  link.hidden = !latestRun;
  set(link, { href: runHash(latestRun), "aria-current": run === latestRun ? "page" : null });
  set(byId("to-attention"), { "aria-current": run ? null : "page" });
}
