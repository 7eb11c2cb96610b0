"""`POST /mcp`: the calls that the gate makes, as a stateless MCP server over streamable HTTP."""
