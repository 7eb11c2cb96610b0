apiVersion: v1
kind: ConfigMap
metadata:
  name: sayso
data:
  # The variables come from the Secret `sayso`, which you create; see gate.yaml.
  sayso.toml: |
    listen = "0.0.0.0:8470"
    public_url = "https://sayso.example.com"
    database = "env:SAYSO_DATABASE"
    secret_keys = ["env:SAYSO_SECRET_KEY"]

    [requesters.agent]
    key = "env:SAYSO_AGENT_KEY"

    [reviewers.owner]
