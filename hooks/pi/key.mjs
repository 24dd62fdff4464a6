// Makes an API key pay. Pi prefers its saved login, and `--api-key` would show the key in `ps`.
export default function (pi) {
  pi.on("session_start", async (_event, context) => {
    try {
      const variables = JSON.parse(process.env.AGENTKIT_PI_KEYS ?? "{}");
      for (const [vendor, name] of Object.entries(variables)) {
        await context.modelRegistry.runtime.setRuntimeApiKey(vendor, process.env[name]);
      }
    } catch (error) {
      // Pi would only log the error, and then use the login.
      console.error(`agentkit could not make Pi use the API key: ${error.message}`);
      process.exit(1);
    }
  });
}
