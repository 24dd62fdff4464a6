// agentkit's plugin for OpenCode in a window. It asks ../drain about each tool call, in the format
// of Claude Code's hooks, and writes down the usage of each request. A handler that throws blocks
// the tool call, so only a denial throws.
import { execFile } from "node:child_process";
import { appendFileSync } from "node:fs";
import { resolve } from "node:path";

const COMMAND = '[ -r "${AGENTKIT_DRAIN:-}" ] && . "$AGENTKIT_DRAIN"';

function runHook(step, payload) {
  return new Promise((done, fail) => {
    const argv = ["-c", COMMAND, "sh", "opencode", step];
    const shim = execFile("/bin/sh", argv, { timeout: 30_000 }, (error, answer) =>
      error ? fail(error) : done(answer),
    );
    shim.stdin.on("error", () => {}); // with nothing to do, the shim exits without reading
    shim.stdin.end(JSON.stringify(payload));
  })
    .then(JSON.parse)
    .catch(() => ({}));
}

// Returns the part of a tool call that the guard checks, if any.
function callForGuard(tool, args, directory) {
  if (tool === "bash") {
    const cwd = resolve(directory, String(args?.workdir ?? ""));
    return { cwd, tool_input: { command: args?.command } };
  }
  if (tool === "edit" || tool === "write") return { tool_input: { file_path: args?.filePath } };
  if (tool === "apply_patch") return { tool_name: tool, tool_input: { command: args?.patchText } };
}

function recordUsage({ id, tokens, cost }) {
  const line = JSON.stringify({ id, timestamp: new Date(), tokens, cost });
  try {
    appendFileSync(`${process.env.AGENTKIT_DRAIN_STATE}/usage.jsonl`, `${line}\n`, { mode: 0o600 });
  } catch {} // the request is not counted
}

export async function AgentkitWindow({ directory }, options) {
  for (const name of options?.unset ?? []) delete process.env[name];
  if (!process.env.AGENTKIT_DRAIN_STATE) return {};
  const loaded = Date.now();
  const replies = new Set();
  await runHook("start", {});

  return {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const call = callForGuard(tool, args, directory);
      if (!call) return;
      const answer = await runHook("guard", { session_id: sessionID, cwd: directory, ...call });
      const reason = answer?.hookSpecificOutput?.permissionDecisionReason;
      if (reason) throw new Error(reason);
    },

    // A fork announces its copies of older messages too. They keep their time of creation.
    event: async ({ event }) => {
      const { info, part } = event.properties ?? {};
      if (event.type === "message.updated" && info?.time?.created >= loaded) replies.add(info.id);
      if (part?.type === "step-finish" && replies.has(part.messageID)) recordUsage(part);
    },
  };
}
