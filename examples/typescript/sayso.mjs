// A client for the calls that the gate makes. It needs Node 20 or later. For TypeScript, save it as sayso.mts.
const { SAYSO_URL, SAYSO_KEY } = process.env;

// Both routes are safe to repeat, so this keeps trying for two minutes while the gate is away.
async function post(path = "", body = "", key = "") {
  const headers = {
    Authorization: `Bearer ${SAYSO_KEY}`,
    "Idempotency-Key": encodeURIComponent(key),
    "Sayso-Runner": "gate", // so that nobody is asked about a tool that the gate cannot call
  };
  for (let attempt = 0; attempt < 240; attempt++) {
    try {
      const response = await fetch(`${SAYSO_URL}/v1/requests${path}`, { method: "POST", headers, body });
      if (response.status < 500) return JSON.parse(await response.text());
    } catch {}
    await new Promise((resume) => setTimeout(resume, 500));
  }
  return { code: "unreachable", detail: "The gate cannot be reached." };
}

// Asks, waits for people, and has the gate make the call. `key` names the work.
export async function call(tool = "", args = {}, key = `${crypto.randomUUID()}`) {
  let answer = await post("", JSON.stringify({ action: { tool, args } }), key);
  const { id } = answer;
  while (id && (answer.id || answer.code === "pending")) {
    answer = await post(`/${id}/execute?wait=50`);
  }
  if (answer.result) return answer.result;
  throw Object.assign(new Error(answer.detail), { code: answer.code });
}
