// Adds a command that compacts the session. Pi's own /compact exists only in its interactive mode.
export default function (pi) {
  pi.registerCommand("agentkit-compact", {
    handler: (_, ctx) =>
      new Promise((onComplete, onError) => ctx.compact({ onComplete, onError })).catch((error) => {
        console.error(error.message);
        process.exitCode = 1;
      }),
  });
}
