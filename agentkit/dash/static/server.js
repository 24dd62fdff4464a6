// Requests to the dashboard's server: polling, and posting actions.

const HIDDEN_PAUSE_MS = 5000;
const token = new URLSearchParams(location.search).get("token");

export class Refusal extends Error {
  constructor({ code, message, hint }) {
    super(hint ? `${message}; ${hint}` : message);
    this.code = code;
  }
}

/** Resolve to a response's body and ETag, or to null if it is unchanged. Throws a `Refusal`. */
async function request(path, { headers, ...options }) {
  let response;
  try {
    response = await fetch(path, { ...options, headers: { ...headers, Authorization: `Bearer ${token}` } });
    if (response.status === 304) return null;
    const body = await response.json();
    if (response.ok) return { body, tag: response.headers.get("ETag") };
    throw new Refusal(body.error);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal({ code: "offline", message: "the dashboard's server is not responding", hint: "start `agentkit dash` again" });
  }
}

const polls = new Set();

/** Call `show` with the JSON at `path`, now and whenever it changes. Returns a function that stops. */
export function poll(path, query, { every, show, fail, recover }) {
  const url = `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
  let tag, timer, isPending, refreshAgain;

  async function refresh() {
    clearTimeout(timer);
    refreshAgain = isPending;
    if (isPending) return;
    isPending = true;
    try {
      const answer = await request(url, {
        headers: tag ? { "If-None-Match": tag } : {},
        signal: AbortSignal.timeout(20_000),
      });
      if (!polls.has(refresh)) return;
      recover?.();
      if (answer) show(answer.body);
      tag = answer?.tag ?? tag;
    } catch (error) {
      tag = undefined;
      if (!(error instanceof Refusal)) throw error;
      if (polls.has(refresh)) fail?.(error);
    } finally {
      isPending = false;
      const pause = document.hidden ? HIDDEN_PAUSE_MS : every;
      if (polls.has(refresh)) timer = setTimeout(refresh, refreshAgain ? 0 : pause);
    }
  }

  polls.add(refresh);
  refresh();
  return () => {
    polls.delete(refresh);
    clearTimeout(timer);
  };
}

const refreshAll = () => polls.forEach((refresh) => refresh());
document.addEventListener("visibilitychange", refreshAll);

export async function post(action, body) {
  try {
    const headers = { "Content-Type": "application/json" };
    return (await request(`/api/${action}`, { method: "POST", headers, body: JSON.stringify(body) })).body;
  } finally {
    refreshAll();
  }
}
