"""The bot's scopes, read from the one place that lists them: the app's manifest."""

import re
from importlib.resources import files

_MANIFEST = files("sayso_bot.channels.slack").joinpath("manifest.yaml").read_text("utf-8")
BOT_SCOPES = tuple(re.findall(r"[\w:.]+", re.findall(r"\bbot: \[([^\]]*)\]", _MANIFEST)[0]))
FOR_LEAVERS = "users:read"
