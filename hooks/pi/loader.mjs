// agentkit's drain hook. It steers agentkit's workers, and tells any other session about the runs
// that the session started. It does nothing when agentkit is gone.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

const SESSION_SCRIPT = join(homedir(), ".local/state/agentkit/sessions/drain");

// Returns the news of this session's runs, if there is any.
function takeNews(ctx) {
  try {
    const id = ctx.sessionManager.getSessionId();
    if (!existsSync(join(dirname(SESSION_SCRIPT), "pi", id))) return;
    const argv = ["-c", '. "$AGENTKIT_DRAIN"', "sh", "pi", "drain"];
    const env = { ...process.env, AGENTKIT_DRAIN: SESSION_SCRIPT };
    const input = JSON.stringify({ session_id: id });
    const { stdout } = spawnSync("/bin/sh", argv, { env, input, timeout: 30_000 });
    return JSON.parse(stdout).hookSpecificOutput.additionalContext;
  } catch {
    return;
  }
}

function deliverNews(pi) {
  pi.on("tool_result", (event, ctx) => {
    const text = takeNews(ctx);
    if (text) return { content: [...event.content, { type: "text", text }] };
  });

  pi.on("agent_before_settle", (event, ctx) => {
    const content = event.outcome === "completed" && takeNews(ctx);
    if (!content) return;
    const entry = { type: "custom_message", customType: "agentkit", content, display: true };
    return { continue: true, entries: [...event.entries, entry] };
  });
}

export default async function (pi) {
  const shim = process.env.AGENTKIT_DRAIN;
  if (!shim) return deliverNews(pi);
  const hook = await import(join(dirname(shim), "pi", "drain.mjs")).catch(() => null);
  if (typeof hook?.default === "function") hook.default(pi);
}
