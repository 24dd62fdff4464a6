// Requests to the dashboard's server: polling, and posting actions.

const LONGEST_PAUSE_MS = 5000;
const OFFLINE = { code: "offline", message: "the dashboard's server is not responding", hint: "start `agentkit dash` again" };
const RESTARTED = { code: "wrong-token", message: "the dashboard was restarted, and has a new address" };
const token = new URLSearchParams(location.search).get("token");

export class Refusal extends Error {
  constructor({ code, message, hint }) {
    super(hint ? `${message}; ${hint}` : message);
    this.code = code;
    this.withoutHint = message;
  }

  /** Whether the server is gone or has been restarted, so that every request fails. */
  get isDisconnected() {
    return this.code === "offline" || this.code === "wrong-token";
  }
}

/** Resolve to a response's body and ETag, or to null if it is unchanged. Throws a `Refusal`. */
async function request(path, { headers, ...options }) {
  try {
    const response = await fetch(path, { ...options, headers: { ...headers, Authorization: `Bearer ${token}` } });
    if (response.status === 304) return null;
    const body = await response.json();
    if (response.ok) return { body, tag: response.headers.get("ETag") };
    throw new Refusal(response.status === 401 ? RESTARTED : body.error);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(OFFLINE);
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
    const asked = Date.now();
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
      // A slow answer lengthens the pause, so that polling never keeps the server busy.
      const pause = document.hidden ? LONGEST_PAUSE_MS : Math.min(Math.max(every, 2 * (Date.now() - asked)), LONGEST_PAUSE_MS);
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
