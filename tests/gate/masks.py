"""A masker, sample secrets, and ways to see what a reviewer would."""

from sayso_gate.model.action import Action
from sayso_gate.model.request import Contents
from sayso_gate.rules.masking.contents import mask_contents
from sayso_gate.rules.masking.masker import Masker

OWN = 'gate"s own secret'
masker = Masker([OWN, "", "rm"], {"unlock": ["code"]})

# Assembled here, so that secret scanners leave this file alone.
BODY = "Zx9Qm4Lp7Rt2Vw8Yb3Nc6Kd1Hf5Gj0SaTe4Ui7Oo2Pq"
TOKENS = [
    "AKIA" + BODY[:16].upper(),
    "ghp_" + BODY[:36],
    "github_pat_" + BODY,
    "xoxb-" + "1234567890-" + BODY[:24],
    "sk-" + BODY,
    "sk-ant-" + "api03-" + BODY,
    "sk_live_" + BODY[:24],
    "AIza" + BODY[:35],
    "ya29." + BODY,
    "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0." + BODY,
    "sayso_" + BODY,
]


def masked_args(**args):
    return masker.action({"tool": "call", "args": args})["args"]


def shown(args, *, tool="call", reveal=False, **parts):
    action = Action(tool, args, sent_target=parts.pop("target", None))
    return mask_contents(Contents(action=action, **parts), masker, reveal=reveal)
