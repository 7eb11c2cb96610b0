"""A question: a request that asks for a choice or for words. Its answer approves nothing."""

from msgspec import Struct

ASK_HUMAN = "ask_human"  # a question's tool, in lists and in the trail
NO_ACTION = b"question"  # its `action_hash`, which no action has

LONGEST_QUESTION = 2000  # characters
MOST_OPTIONS = 20
LONGEST_OPTION = 200
LONGEST_ANSWER = 4096


class Question(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """It is stored, like a `Record`, and is then masked."""

    text: str
    options: tuple[str, ...] = ()
    multiple: bool = False  # whether several options may be chosen
    free_text: bool = False  # whether words may be given, alone or with a choice; always so without options


class Answer(Struct, frozen=True, kw_only=True):
    choices: tuple[str, ...] = ()  # in the order of the options
    text: str | None = None
