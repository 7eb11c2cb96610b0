"""The bot's scopes, read from the one place that lists them: the app's manifest.

`chat:write` posts and updates cards, and `commands` gives `/sayso`. `files:write` attaches an action that is too long
for a card, and `im:write` does so in a direct message. `im:history` lets the bot answer a message with help.
`users:read.email` finds reviewers during set-up. `users:read` also notices deactivated accounts, and on Enterprise Grid
checks that a reviewer from another workspace is in the organisation.
"""

import re
from importlib.resources import files

_MANIFEST = files("sayso_bot.channels.slack").joinpath("manifest.yaml").read_text("utf-8")
BOT_SCOPES = tuple(re.findall(r"[\w:.]+", re.findall(r"\bbot: \[([^\]]*)\]", _MANIFEST)[0]))
FOR_LEAVERS = "users:read"
