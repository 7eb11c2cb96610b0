"""Remote MCP servers, whose tools the gate offers as its own and calls with a credential that it holds."""
