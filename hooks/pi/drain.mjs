// Passes Pi's events to ../drain, in the format of Claude Code's hooks. A handler that throws would
// block the tool call, so every failure here becomes an empty answer.
import { execFile } from "node:child_process";

const COMMAND = '[ -r "${AGENTKIT_DRAIN:-}" ] && . "$AGENTKIT_DRAIN"';

function runHook(step, ctx, fields = {}) {
  return new Promise((resolve, reject) => {
    const payload = { session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, ...fields };
    const argv = ["-c", COMMAND, "sh", "pi", step];
    const shim = execFile("/bin/sh", argv, { timeout: 30_000 }, (error, answer) =>
      error ? reject(error) : resolve(answer),
    );
    shim.stdin.on("error", () => {}); // with nothing to do, the shim exits without reading
    shim.stdin.end(JSON.stringify(payload));
  })
    .then(JSON.parse)
    .catch(() => ({}));
}

// Returns the part of a tool call that the guard checks, if any. Pi ignores an "@" before a path.
function inputForGuard({ toolName, input }) {
  if (toolName === "bash") return { command: input?.command };
  if (toolName === "edit" || toolName === "write")
    return { file_path: String(input?.path ?? "").replace(/^@/, "") };
}

export default function (pi) {
  let finalMessage = "";

  function deliverMessages(answer) {
    const messages = answer.hookSpecificOutput?.additionalContext;
    if (messages) pi.sendUserMessage(messages, { deliverAs: "steer" });
  }

  pi.on("session_start", async (_, ctx) => {
    await runHook("start", ctx);
  });

  pi.on("session_compact", async (_, ctx) => {
    const answer = await runHook("start", ctx, { source: "compact" });
    const content = answer.hookSpecificOutput?.additionalContext;
    if (content) pi.sendMessage({ customType: "agentkit", content, display: false });
  });

  pi.on("tool_call", async (event, ctx) => {
    const input = inputForGuard(event);
    if (!input) return;
    const answer = await runHook("guard", ctx, { tool_input: input });
    deliverMessages(answer);
    const reason = answer.hookSpecificOutput?.permissionDecisionReason;
    if (reason) return { block: true, reason };
  });

  pi.on("tool_result", async (_, ctx) => deliverMessages(await runHook("drain", ctx)));

  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant")
      finalMessage = message.content.map((block) => block.text ?? "").join("");
  });

  pi.on("agent_before_settle", async (event, ctx) => {
    if (event.outcome !== "completed") return;
    const { reason } = await runHook("stop", ctx, { last_assistant_message: finalMessage });
    if (!reason) return;
    const entry = { type: "custom_message", customType: "agentkit", content: reason, display: true };
    return { continue: true, entries: [...event.entries, entry] };
  });
}
