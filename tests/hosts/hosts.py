"""For each real coding agent: how to start it with its telemetry off, and how its model speaks to it."""

import json
import secrets


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Codex:
    name = "codex"
    arguments = ("exec", "--dangerously-bypass-hook-trust", "-s", "workspace-write", "go")

    def configure(self, home, model_url):
        """Write the host's settings, and return its environment."""
        settings = f"""
            model = "gpt-5.5"
            model_provider = "scripted"
            check_for_update_on_startup = false
            allow_login_shell = false
            shell_environment_policy.set.PATH = "{home}/bin:/usr/local/bin:/usr/bin:/bin"
            sandbox_workspace_write.exclude_slash_tmp = true  # The temporary home is under /tmp.
            analytics.enabled = false
            feedback.enabled = false
            otel = {{ exporter = "none", metrics_exporter = "none" }}
            features = {{ plugins = false, apps = false }}
            [model_providers.scripted]
            name = "scripted"
            base_url = "{model_url}"
            wire_api = "responses"
            env_key = "MODEL_KEY"
        """
        write(home / ".codex/config.toml", settings)
        return {"MODEL_KEY": "none"}

    def shell(self, command, justification=None):
        """With a justification, the command is to run outside the sandbox."""
        leaving = {"sandbox_permissions": "require_escalated", "justification": justification} if justification else {}
        return {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": command} | leaving)}

    def mcp(self, server, tool, **args):
        return {"type": "function_call", "namespace": f"mcp__{server}", "name": tool, "arguments": json.dumps(args)}

    def patch(self, text):
        return {"type": "custom_tool_call", "name": "apply_patch", "input": f"*** Begin Patch\n{text}\n*** End Patch\n"}

    def messages(self, request):
        return request["input"]

    def events(self, call):
        done = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        item = call | {"call_id": secrets.token_hex(8)} if call else done
        return [
            {"type": "response.created", "response": {"id": "r"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "r"}},
        ]


class Gemini:
    name = "gemini"
    arguments = ("-m", "gemini-2.5-pro", "-y", "-p", "go")

    def configure(self, home, model_url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
        }
        write(home / ".gemini/settings.json", json.dumps(settings))
        return {
            "GOOGLE_GEMINI_BASE_URL": model_url,
            "GEMINI_API_KEY": "none",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def shell(self, command):
        return {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}

    def messages(self, request):
        return request["contents"]

    def events(self, call):
        content = {"role": "model", "parts": [call or {"text": "Done."}]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


class Opencode:
    name = "opencode"
    arguments = ("run", "go")

    def configure(self, home, model_url):
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": model_url}, "models": {"model": {}}}
        settings = {"model": "scripted/model", "provider": {"scripted": provider}, "share": "disabled"}
        write(home / ".config/opencode/opencode.json", json.dumps(settings))
        unwanted = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted} | {"npm_config_offline": "true"}

    def shell(self, command):
        return self.tool("bash", command=command)

    def tool(self, name, **args):
        return {"index": 0, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}

    def messages(self, request):
        return request["messages"]

    def events(self, call):
        delta = {"tool_calls": [call | {"id": secrets.token_hex(8)}]} if call else {"content": "Done."}
        return [{"choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}]}]
