// The run, task and tab on display. They are kept in the URL's hash, so Back and reloading work.

/** Return the current route. With no `run`, the view is what needs the user. `task` is `<run>:<id>`, or a dispatch. */
export function route() {
  const parts = new URLSearchParams(location.hash.slice(1));
  return { run: parts.get("run"), task: parts.get("task"), tab: parts.get("tab"), review: parts.get("review") };
}

/** Return the hash of the current route with `changes` applied. Null removes a part. */
function hashFor(changes) {
  return `#${new URLSearchParams(Object.entries({ ...route(), ...changes }).filter(([, value]) => value))}`;
}

export function navigate(changes) {
  location.hash = hashFor(changes);
}

export const runHash = (run) => `#${new URLSearchParams({ run })}`;
/** Return what the server needs to tell whether these tasks have had another turn since they were drawn. */
export const asSeen = (...tasks) => Object.fromEntries(tasks.map(({ run, id, ended }) => [taskName(run, id), ended]));

export const taskName = (run, id) => `${run}:${id}`;
