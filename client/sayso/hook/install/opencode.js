// Puts each of opencode's tool calls and questions to Sayso. `sayso hook install opencode` wrote this file, and will overwrite it.
import { spawn } from "node:child_process";

const COMMAND = null;

const failure = (cause) => `This call was not run. sayso-hook failed: ${cause}. Tell the user.`;

export const Sayso = async ({ client, directory }) => {
  const waiting = new Map(); // each hook that has yet to decide, with its session and its question's id

  const runHook = (name, session, fields, question) =>
    new Promise((resolve, reject) => {
      const hook = spawn("/bin/sh", ["-c", COMMAND], { stdio: ["pipe", "pipe", "ignore"] });
      let output = "";
      if (name === "BeforeTool") waiting.set(hook, [session, question]);
      hook.stdout.setEncoding("utf8").on("data", (text) => (output += text));
      hook.on("error", reject).stdin.on("error", reject);
      hook.on("close", (status, signal) => {
        waiting.delete(hook);
        if (status === 0) resolve(output);
        else reject(new Error(`it ended with ${signal ?? `status ${status}`}`));
      });
      hook.stdin.end(JSON.stringify({ hook_event_name: name, session_id: session, cwd: directory, ...fields }));
    }).then((output) => JSON.parse(output || "{}"));

  const describe = (call, args) => ({ tool_name: call.tool, tool_use_id: call.callID, tool_input: args });

  const stopWaitingFor = (id) => {
    for (const [hook, ids] of waiting) if (ids.includes(id)) hook.kill(); // It withdraws when its shell has gone.
  };

  // opencode shows the question meanwhile, and goes on doing so unless an answer comes.
  const forward = async ({ id, sessionID, questions }) => {
    const fields = { tool_name: "question", tool_input: { questions }, is_shown: true };
    const answers = (await runHook("BeforeTool", sessionID, fields, id)).hookSpecificOutput?.tool_input?.answers;
    // The client that a plugin gets has no method for this route.
    if (answers) await client._client.post({ url: `/question/${id}/reply`, body: { answers } });
  };

  return {
    // opencode runs the call unless this throws.
    "tool.execute.before": async (call, { args }) => {
      const answer = await runHook("BeforeTool", call.sessionID, describe(call, args)).catch((error) => {
        throw new Error(failure(error.message));
      });
      if (answer.decision !== "allow") throw new Error(answer.reason ?? failure("it gave no decision"));
      const edited = answer.hookSpecificOutput?.tool_input;
      if (edited) {
        // In place, because opencode goes on with the object that it passed.
        for (const name of Object.keys(args)) delete args[name];
        Object.assign(args, edited);
      }
    },

    "tool.execute.after": async (call, result) => {
      const exit = result?.metadata?.exit; // null for a command that was cut short
      const tool_response = { exit_code: exit, interrupted: exit === null, isError: result?.isError };
      const fields = { ...describe(call, call.args), tool_response };
      const answer = await runHook("AfterTool", call.sessionID, fields).catch(() => ({}));
      const note = answer.hookSpecificOutput?.additionalContext;
      if (!note) return;
      if (Array.isArray(result?.content)) result.content.push({ type: "text", text: note }); // an MCP tool's result
      else if (result) result.output += `\n\n${note}`;
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "question.asked") forward(properties).catch(() => {});
      if (type === "question.replied" || type === "question.rejected") stopWaitingFor(properties.requestID);
      if (type !== "session.idle") return;
      stopWaitingFor(properties.sessionID); // A hook that still waits was interrupted with Esc.
      await runHook("AfterAgent", properties.sessionID, {}).catch(() => {});
    },
  };
};
