// node mcp_client.mjs PACKAGES URL KEY MODE: refunds through the official client, and prints each answer as a line.
import { createRequire } from "node:module";

const [packages, url, key, mode] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } = createRequire(`${packages}/`)("@modelcontextprotocol/client");
const print = (value) => console.log(JSON.stringify(value));

const versionNegotiation = { mode: mode === "legacy" ? mode : { pin: mode } };
const client = new Client({ name: "shop", version: "1" }, { versionNegotiation });
const requestInit = { headers: { Authorization: `Bearer ${key}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
print(client.getNegotiatedProtocolVersion());
print((await client.listTools()).tools.map((tool) => tool.name));
for (const order of ["A1", "A2"]) {
  print(await client.callTool({ name: "refund", arguments: { order, amount: 100 } }));
}
await client.close();
