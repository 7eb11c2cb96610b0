import pytest

from sayso_bot.channels.cards.option_names import named_options

COLOURS = ["Red", "Green, but pale", "Blue"]
REPLICAS = ["3 replicas", "2 replicas", "10 replicas"]


@pytest.mark.parametrize(
    ("reply", "options", "named"),
    [
        ("\ufeff red. ", COLOURS, [0]),
        ("green, but pale", COLOURS, [1]),
        ("3 and 1", COLOURS, [0, 2]),
        ("blue,\r\n2", COLOURS, [1, 2]),
        ("not red", COLOURS, None),
        ("red, please", COLOURS, None),
        ("0", COLOURS, None),
        ("4", COLOURS, None),
        (",", COLOURS, None),
        ("1", ["2", "1"], [1]),
        ("2", REPLICAS, [1]),
        ("3", REPLICAS, None),
    ],
)
def test_a_reply_names_options_only_if_all_of_it_is_clear(reply, options, named):
    assert named_options(reply, options) == named
