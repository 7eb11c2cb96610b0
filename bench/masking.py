"""Prints how many made-up secrets are masked, and what masking costs on ordinary and on hostile requests."""

import base64
import json
import random
import shlex
import string
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path

import click

from sayso_gate.model.action import Action
from sayso_gate.model.json import Json
from sayso_gate.model.request import Contents
from sayso_gate.rules.masking.contents import mask_contents
from sayso_gate.rules.masking.masker import Masker

MASKER = Masker([])
WORDS = ("plum", "tractor", "velvet", "harbor", "ginger", "pencil", "walrus", "meadow", "copper", "lantern")
HOSTILE = ("token=a1 ", "token=", "'", '"\\', "mysql -p", "://a:", "cat <<a\n", "$a", "password: a\n", "eyJ", "a ", "@")


@click.command(help=__doc__)
@click.option("--cases", type=click.Path(path_type=Path), default=Path(__file__).with_name("masking_cases.toml"))
@click.option("--draws", default=20, show_default=True, help="Secrets tried in each place.")
@click.option("--cost/--no-cost", default=True, help="Whether to time it too.")
def main(cases: Path, draws: int, cost: bool) -> None:
    table, rng = tomllib.loads(cases.read_text("utf-8")), random.Random(1)
    missed: dict[str, list[str]] = {}
    trials = [trial for _ in range(draws) for trial in _trials(table, rng)]
    for place, args, secret in trials:
        if _leaks(secret, json.dumps(_masked(args))):
            missed.setdefault(place, []).append(secret)
    for place, secrets in missed.items():
        print(f"{len(secrets):3} of {draws} missed: {place!r}, such as {secrets[0]}")
    share = 1 - sum(map(len, missed.values())) / len(trials)
    print(f"Masked {share:.1%} of {len(trials):,} in {len(trials) // draws} places")
    if cost:
        _print_cost()


def _trials(table: Json, rng: random.Random) -> Iterator[tuple[str, Json, str]]:
    for place in table["commands"]:
        is_quoted = "'§'" in place and '"' not in place
        secret = _password(rng) if is_quoted else _word(rng)
        command = place.replace("'§'", shlex.quote(secret)) if is_quoted else place.replace("§", secret)
        yield place, {"command": command}, secret
    for place in table["files"]:
        secret = _word(rng)
        yield place, {"path": "config", "content": place.replace("§", secret)}, secret
    for name in table["arguments"].split():
        secret = _password(rng) if "pass" in name.lower() else _word(rng)
        yield name, {name: secret}, secret


def _word(rng: random.Random) -> str:
    return rng.choice(
        [
            rng.randbytes(16).hex(),
            base64.b64encode(rng.randbytes(29)).decode(),
            "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(12, 40))),
            f"{rng.choice(WORDS).title()}{rng.randint(100, 9999)}!",
        ]
    )


def _password(rng: random.Random) -> str:
    printable = string.ascii_letters + string.digits + string.punctuation
    return rng.choice(
        [_word(rng), " ".join(rng.sample(WORDS, 3)), "".join(rng.choices(printable, k=rng.randint(10, 24)))]
    )


def _leaks(secret: str, shown: str) -> bool:
    """Any seven characters in a row count."""
    return any(json.dumps(secret[start : start + 7])[1:-1] in shown for start in range(len(secret) - 6))


def _masked(args: Json) -> Json:
    return mask_contents(Contents(action=Action("call", args)), MASKER).action


def _seconds(args: Json, times: int = 1) -> float:
    start = time.process_time()
    for _ in range(times):
        _masked(args)
    return (time.process_time() - start) / times


def _print_cost() -> None:
    order = {"order": "A-17", "amount": 100, "reason": "The parcel came twice, and one was sent back unopened."}
    print(f"A small action: {_seconds(order, 2000) * 1e6:.0f} µs")
    print(f"With a password: {_seconds(order | {'password': 'x7(Lq;2 &v'}, 500) * 1e6:.0f} µs")
    small, large = _hostile(2**15), _hostile(2**17)
    for label in small:
        short, long = _seconds(small[label]), _seconds(large[label])
        print(f"{label}: {long * 8:.2f} s a MiB; four times the size costs {long / short:.1f} times as much")


def _hostile(size: int) -> dict[str, Json]:
    return {"a list": {"to": ["@"] * (size // 4)}} | {
        f"{unit!r} as {name}": {name: "token=a1 " + unit * (size // len(unit))}
        for name in ("command", "content")
        for unit in HOSTILE
    }


if __name__ == "__main__":
    main()
