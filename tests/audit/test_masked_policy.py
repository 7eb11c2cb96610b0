"""What the trail and a pack show of a rule that spells out a secret."""

import pytest

from sayso_bot.server.settings import read_config
from sayso_gate.model.keys import Keys
from sayso_gate.model.mask import MASK
from sayso_gate.rules.config.rights import changes_between, settings_of
from sayso_gate.rules.masking.policy import masked_policy, policy_name

KEYS = Keys([bytes(32)], bytes(32))


@pytest.mark.parametrize(
    ("when", "shown"),
    [
        ('tool == "open" && args.door == "48217"', f'tool == "open" && args.door == {MASK}'),
        ('args["door"] in [48217, "a && 48217"]', f'args["door"] in [{MASK}, {MASK}]'),
        ('"48217" != args.password || args.sum > 1000', f"{MASK} != args.password || args.sum > 1000"),
        ('args.order == "1042"', 'args.order == "1042"'),
    ],
)
def test_a_value_compared_with_a_secret_argument_is_neither_shown_nor_guessable(tmp_path, when, shown):
    path = tmp_path / "sayso.toml"
    path.write_text(f"[tools.open]\nsecret_args = ['door']\n[[rules]]\nname = 'a'\nwhen = '{when}'\nthen = 'deny'")
    config = read_config(path)

    assert masked_policy(config)["rules"][0]["when"] == shown
    assert "48217" not in str(changes_between({}, settings_of(config, KEYS)))
    assert (policy_name(config, KEYS) == config.policy_hash) == (when == shown)
