"""Hides the secrets in an action from those who review it, and hides nothing else.

The requester writes the text, so all that merely looks like a secret may be a disguise. A mask therefore covers one
word with no shell syntax in it, never a host, a path or a known program; when in doubt, the text is shown. Only what
the operator vouches for (the gate's own secrets, `secret_args`) is masked without that test.

Every pattern consumes what it scans or is bounded, which keeps the time linear on hostile text.

A possessive group ends in `|(?!)`, which matches nothing: without it, Python before 3.11.5 can end the match in the
wrong place.
"""

import copy
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

import msgspec

from sayso_gate.model.json import Json

MASK = "⟦masked⟧"
_LITERAL_BRACKET = "⟦U+27E6⟧"  # stands for a requester's own ⟦, so that only the gate can write a mask
_SHORTEST_OWN_SECRET = 8  # a shorter one would also match ordinary words
_NAME_ENDING = 40  # characters: how a name ends is all that marks it as a secret's

_Span = tuple[int, int]

# What a secret is called, and what stands between the name and the value.
_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd|auth)|secret|token|authorization|cookie|credentials?"
    r"|(?:api|access|secret|private|signing|encryption|account|master|subscription)[_-]?key)"
)
_NAME_HINTS = ("pass", "pwd", "auth", "secret", "token", "cookie", "credential", "key", "bearer", "sig")
_SCHEME = r"(?:(?:bearer|basic|token|bot|api-?key|key|oauth|digest|negotiate|ntlm|ssws|splunk|dpop)[ \t]++|(?!))?+"
_QUOTE = r"""(?:\\?["'])"""
SECRET_LEAD = (
    rf"(?=[-acemopst])(?:{_NAME}(?:{_QUOTE}\]?)?"
    rf"(?:=(?![=>])|[ \t]++(?::?=|=>)[ \t]*+|=>|:[ \t]++|:(?={_QUOTE})"
    r"|(?<!secret)(?<!auth)(?<![^-]token):)"  # `secret:name` is how resources and image tags are written
    rf"|(?<![\w-])--?+(?!no-)[\w-]{{0,40}}?{_NAME}[ \t]++(?!-)|sshpass -p ?)"
)
_SECRET_NAME = re.compile(
    rf"{_NAME}(?:[_-]?(?:\d+|value|base|confirm(?:ation)?))?\Z|(?:secret|password|cookie)s\Z", re.I
)
_SECRET_FLAG = re.compile(rf"--?+(?!no-)[\w-]{{0,40}}?{_NAME}", re.I)

# A secret's own characters. `$` and `&` count only where they start no variable, command or parameter.
_WORD = r"(?![=$&])(?:[\w.~+/=!@#%^*:?-]|\$(?![({]|(?-i:[A-Z_]{3}))|&(?=\d++\b(?!=))|(?!))++"
_VALUE = rf"(?P<quote>{_QUOTE}|(?!))?+{_SCHEME}(?P<secret>{_WORD})"
_NAMED = re.compile(SECRET_LEAD + _VALUE, re.I)
_ARGUMENT = re.compile(rf"\s*+{_SCHEME}(?P<secret>{_WORD}(?:,{_WORD}|(?!))*+)\s*+", re.I)
_BEARER = re.compile(r"\bbearer[ \t]++(?![a-z]{1,15}\b)(?P<secret>[\w.~+/=-]{8,}+)", re.I)
_QUERY = re.compile(r"[?&](?:key|sig|[\w-]{0,12}signature)=(?P<secret>[\w.~+/=%-]{16,}+)", re.I)
_CURL_USER = re.compile(rf"(?<!\S)(?:-[a-zA-Z]{{0,4}}u|--(?:proxy-)?user)[ =]*+{_QUOTE}?[\w.@+-]*+:(?P<secret>{_WORD})")
_MYSQL = re.compile(rf"\bmysql\w*+(?: ++(?!-p)[\w.=:-]++|(?!)){{0,12}}+ -p{_QUOTE}?(?P<secret>{_WORD})")
_COOKIE_PAIR = re.compile(rf"[\w.-]++=(?P<secret>{_WORD})")
_COOKIE_JAR = rf"(?:[\w.-]++={_WORD}(?:; ?)?|(?!))++"
_COOKIES = re.compile(rf"cookie{_QUOTE}?[:= ][ \t]*+{_QUOTE}?(?P<jar>(?=[\w.-]{{1,80}}=){_COOKIE_JAR})", re.I)
_COOKIE_ARGUMENT = re.compile(_COOKIE_JAR)

_AUTHORITY = re.compile(r"""://(?P<user>(?:(?:[^\s/?#\\"'@;|&]|&(?=\d)|(?!))*+@|(?!))*+)(?P<host>[\w.:\[\]-]*+)""")
_URL_PASSWORD = re.compile(_WORD)

_TOKEN_HINTS = (
    *("akia", "asia", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-", "xox", "xapp-", "hooks.slack"),
    *("sk-", "k_live_", "k_test_", "whsec_", "aiza", "ya29.", "gocspx-", "eyj", "sayso_"),
)
_TOKEN = re.compile(
    r"""(?=[AGeghrswxy])(?:
      A[KS]IA[A-Z0-9]{16}                                                       # AWS
    | gh[pousr]_[A-Za-z0-9]{20,}+ | github_pat_\w{22,}+ | glpat-[\w-]{20,}+     # GitHub, GitLab
    | (?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}+                                      # Slack
    | hooks\.slack\.com/services/\w++/\w++/(?P<path>\w{16,}+)
    | (?<![a-z])sk-(?:(?:proj|ant|svcacct|admin|or|live|test)-[\w-]{16,}+|[A-Za-z0-9]{20,}+)  # OpenAI, Anthropic
    | [sr]k_(?:live|test)_[A-Za-z0-9]{10,}+ | whsec_[A-Za-z0-9+/]{20,}+=*+      # Stripe, Standard Webhooks
    | AIza[\w-]{35,}+ | ya29\.[\w-]{20,}+ | GOCSPX-[\w-]{20,}+                  # Google
    | eyJ[\w-]*+(?P<signed>\.[\w-]{2,}+\.[\w-]{16,}+)?                          # JWT
    | sayso_[\w-]{43}
    )""",
    re.X | re.A,
)
_TELEGRAM_TOKEN = re.compile(r":(?<=\d{6}:)(?<!\d{12}:)(?P<secret>AA[\w-]{30,44}|[\w-]{34,35})(?![\w-])", re.A)
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(.*?)(?:-----END |\Z)", re.S)
_KEY_LINE = re.compile(r"\\[nr]|(?P<line>[A-Za-z0-9+/]++=*+)")

# What a mask must leave in sight.
_HOST = re.compile(r"\w\.(?:[^\W\d_]{2,24}|xn--[\w-]{1,59})(?![\w-])|\d\.\d{1,3}\.\d{1,3}\.\d|://|::|localhost", re.I)
_DOMAIN_GOES_ON = re.compile(r"[\w-]{0,63}+\.[^\W_]")
_PATH = re.compile(r"\A[.~]*+/(?![A-Za-z0-9+/]{31})|\./|bin/|////|\A[^A-Z]*+\Z|(?:\A|/)[a-z]{3,}+/[a-z]{3,}+(?:/|\Z)")
_PROGRAM_NAME = re.compile(r"[a-z][a-z_-]*+\d{0,3}")
_MEANINGFUL = re.compile(
    r"true|false|none|null|yes|no|on|off|rm|rmdir|mv|cp|dd|ln|shred|wipefs|mkfs|truncate|chmod|chown|kill|killall|pkill"
    r"|reboot|shutdown|halt|poweroff|systemctl|sudo|su|env|eval|exec|source|(?:ba|da|z|k)?sh|python\d?|node|perl|ruby"
    r"|curl|wget|nc|ssh|scp|rsync|git|make|npm|pip|docker|kubectl|helm|terraform|aws|gcloud|psql|mysql|drop|delete",
    re.I,
)
_BEFORE_PROGRAM = re.compile(r"""(?:\w=|(?<!=)[<>][ \t]*+)(?:"[^"]*+"?|'[^']*+'?|\\.|[^\s"'\\;&|]|(?!))*+[ \t]*+""")
_VARIABLE_RUN = re.compile(
    r"""(?:\A|[;&|(`\n@]|://|\b(?:eval|exec|sudo|env|then|do|sh -c|ssh|curl|wget|nc) )"""
    r"""[ \t]*+["']?\$\{?(\w++)\}?+(?!@|:[^\s/@]{0,80}@)"""
)
_ASSIGNMENT = re.compile(r"""\b(\w++)=["']?""")

_HINTS = (*_NAME_HINTS, *_TOKEN_HINTS, "@", "curl", "mysql", "⟦")


def names_a_secret(name: str) -> bool:
    """Whether an argument, header or variable of this name holds a secret: `db_password`, but not `max_tokens`."""
    return _SECRET_NAME.search(name[-_NAME_ENDING:]) is not None


class Masker:
    """`secret_args` maps a tool to the arguments that the operator declared secret."""

    def __init__(
        self, own_secrets: Iterable[str], secret_args: Mapping[str, Collection[str]] = MappingProxyType({})
    ) -> None:
        self._own = tuple({secret for secret in own_secrets if len(secret) >= _SHORTEST_OWN_SECRET})
        self._secret_args = secret_args
        self._guesses = True
        # `action` looks for hints in JSON, where a secret's quotes and backslashes are escaped.
        spellings = {spelling.lower() for secret in self._own for spelling in (secret, _as_json(secret)[1:-1])}
        self._hints = (*_HINTS, *spellings)

    def without_guesses(self) -> "Masker":
        """Masks only what the operator vouches for."""
        certain = copy.copy(self)
        certain._guesses = False
        return certain

    def suspects(self, text: str) -> bool:
        """The quick check: if False, the text holds nothing to mask."""
        lowered = text.lower()
        for hint in self._hints:
            if hint in lowered:
                return True
        return _TELEGRAM_TOKEN.search(text) is not None

    def text(self, text: str) -> str:
        return self._masked(text, ()) if self.suspects(text) else text

    def action(self, action: Json) -> Json:
        """A masked copy; or `action` itself, if nothing in it so much as hints at a secret."""
        declared = self._secret_args.get(action["tool"], ())
        if not declared and not self.suspects(_as_json(action)):
            return action
        return {key: self._value(value, declared=declared if key == "args" else ()) for key, value in action.items()}

    def _value(self, value: Any, name: str = "", *, declared: Collection[str] = ()) -> Any:
        """`name` is the secret's name under which the value stands, if it does."""
        name = name[-_NAME_ENDING:] if self._guesses else ""
        if isinstance(value, dict):
            return self._object(value, name, declared)
        if isinstance(value, list):
            return [
                self._value(item, name or _flag_name(before, item), declared=declared)
                for before, item in zip([None, *value], value, strict=False)
            ]
        if isinstance(value, str):
            return self._masked(value, _argument_secrets(name, value)) if name else self.text(value)
        return MASK if name and type(value) is int else value

    def _object(self, value: Json, name: str, declared: Collection[str]) -> Json:
        if isinstance(label := value.get("name"), str) and names_a_secret(label):
            name = label  # {"name": "DB_PASSWORD", "value": ...}
        holds_only_secrets = name.lower() in ("secrets", "passwords", "cookies")
        masked: Json = {}
        for key, item in value.items():
            shown = self.text(key)
            if shown in masked:  # two keys that mask alike are still two arguments
                shown += f"⟦{len(masked) + 1}⟧"
            if key in declared:
                masked[shown] = MASK
            else:
                inherited = name if holds_only_secrets or key in ("value", "key") else ""
                masked[shown] = self._value(item, key if names_a_secret(key) else inherited, declared=declared)
        return masked

    def _masked(self, text: str, known: Iterable[_Span]) -> str:
        spans = [*known, *_secrets_in(text)] if self._guesses else []
        for secret in self._own:
            if secret in text:
                spans += (match.span() for match in re.finditer(re.escape(secret), text))
        kept, position = [], 0
        for start, end in sorted(spans):
            if start >= position:
                kept.append(text[position:start])
            position = max(position, end)
        kept.append(text[position:])
        return MASK.join(part.replace("⟦", _LITERAL_BRACKET) for part in kept)


def _as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _flag_name(before: Any, item: Any) -> str:
    """The flag that makes `item` a secret, in a command given as a list."""
    is_value = isinstance(before, str) and isinstance(item, str) and not item.startswith("-")
    return before if is_value and _SECRET_FLAG.fullmatch(before) else ""


def _argument_secrets(name: str, value: str) -> list[_Span]:
    if "cookie" in name.lower() and _COOKIE_ARGUMENT.fullmatch(value):
        matches = list(_COOKIE_PAIR.finditer(value))
    else:
        matches = [whole] if (whole := _ARGUMENT.fullmatch(value)) else []
    return [match.span("secret") for match in matches if _is_inert(match["secret"])]


def _is_inert(word: str) -> bool:
    """Whether a word can be hidden without hiding where the action goes or what it runs."""
    if not word.strip(".~*?/:") or _MEANINGFUL.fullmatch(word) or _HOST.search(word):
        return False
    return "/" not in word or not _PATH.search(word)


def _secrets_in(text: str) -> Iterator[_Span]:
    lowered = text.lower()
    spans = [*_named_secrets(text, lowered), *_tokens(text, lowered), *_key_lines(text)]
    host_starts, host_ends = [], []
    for url in _AUTHORITY.finditer(text):
        host_starts.append(url.start("host"))
        host_ends.append(url.end("host"))
        yield from _url_password(url)
    for start, end in spans:
        next_host = bisect_right(host_ends, start)
        if next_host == len(host_starts) or host_starts[next_host] >= end:
            yield start, end


def _url_password(url: re.Match[str]) -> Iterator[_Span]:
    user, _, password = url["user"][:-1].partition(":")
    first, _, rest = password.partition("@")
    if _HOST.search(rest):  # parsers disagree on which @ ends the password, so this may be the host
        password = first
    if _URL_PASSWORD.fullmatch(password):
        start = url.start("user") + len(user) + 1
        yield start, start + len(password)


def _named_secrets(text: str, lowered: str) -> Iterator[_Span]:
    """Words that are secret only because of what stands before them."""
    matches = [match for match in _named_candidates(text, lowered) if _is_inert(match["secret"])]
    if not matches:
        return
    # In `A=--token wipe`, the shell runs `wipe`; after `TOKEN=wipe`, so does `$TOKEN`.
    programs = {match.end() for match in _BEFORE_PROGRAM.finditer(text)}
    run = set(_VARIABLE_RUN.findall(text)) if "$" in text else set()
    run_later = {match.end() for match in _ASSIGNMENT.finditer(text) if match[1] in run} if run else set()
    for match in matches:
        start, end = match.span("secret")
        is_program = (start in programs or start - 1 in programs) and _PROGRAM_NAME.fullmatch(match["secret"])
        if not (is_program or start in run_later or text.startswith(("(", "["), end)):
            yield start, end


def _named_candidates(text: str, lowered: str) -> Iterator[re.Match[str]]:
    if any(hint in lowered for hint in _NAME_HINTS):
        for match in _NAMED.finditer(text):
            # Quotes around several words may hold a command, whose first word must stay in sight.
            is_one_word = not match["quote"] or text.startswith(match["quote"], match.end())
            if is_one_word and not ("cookie" in match[0].lower() and _COOKIE_PAIR.match(match["secret"])):
                yield match
        yield from _QUERY.finditer(text)
    if "bearer" in lowered:
        yield from _BEARER.finditer(text)
    if "cookie" in lowered:
        for header in _COOKIES.finditer(text):
            yield from _COOKIE_PAIR.finditer(text, *header.span("jar"))
    if "curl" in text:
        yield from _CURL_USER.finditer(text, text.index("curl"))
    if "mysql" in text:
        yield from _MYSQL.finditer(text)


def _tokens(text: str, lowered: str) -> Iterator[_Span]:
    """Words in a well-known token format, unless they are part of a domain name."""
    spans = [match.span("secret") for match in _TELEGRAM_TOKEN.finditer(text)]
    if any(hint in lowered for hint in _TOKEN_HINTS):
        for match in _TOKEN.finditer(text):
            if not match[0].startswith("eyJ") or (match["signed"] and not _HOST.search(match[0])):
                spans.append(match.span("path" if match["path"] else 0))
    return (span for span in spans if not _DOMAIN_GOES_ON.match(text, span[1]))


def _key_lines(text: str) -> Iterator[_Span]:
    """The lines of private keys, one by one: a line break can end a comment, so it is never hidden."""
    for block in _KEY_BLOCK.finditer(text):
        follows_full_line = False
        for match in _KEY_LINE.finditer(text, *block.span(1)):
            if not (line := match["line"]):
                continue
            is_full = len(line) >= 24
            is_random = sum(map(str.isupper, line)) * 10 >= len(line) and "bin/" not in line and "////" not in line
            is_key = is_random if is_full else follows_full_line and len(line) % 4 == 0 and (is_random or "=" in line)
            if is_key and not _MEANINGFUL.fullmatch(line) and not _DOMAIN_GOES_ON.match(text, match.end()):
                yield match.span()
            follows_full_line = is_full and is_key
