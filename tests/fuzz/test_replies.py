"""Typed replies: only a whole known phrase approves, and untidy typing changes nothing."""

import tomllib
from importlib.resources import files

from hypothesis import assume, example
from hypothesis import strategies as st

from sayso_bot.channels.cards.option_names import named_options
from sayso_bot.channels.telegram.replies import Reply, parse_prompted, parse_reply, parse_reply_for_all
from sayso_gate.model.request import Verb
from tests.fuzz.fragments import REPLIES
from tests.support.fuzzing import fuzz, soup, untidy

LISTS = tomllib.loads(files("sayso_bot.channels.telegram").joinpath("words.toml").read_text("utf-8"))
VERBS = {word: verb for verb in (Verb.APPROVE, Verb.REJECT) for words in LISTS[verb].values() for word in words}
OPTIONS = ["Red", "dark red", "Café", "3 replicas", "10 replicas", "2", "salt, pepper", "Don't", "是"]

option_lists = st.lists(st.sampled_from(OPTIONS), min_size=1, max_size=5, unique=True)


def letters(text):
    return "".join(filter(str.isalnum, text.lower()))


@fuzz(soup(REPLIES, 5), examples=100)
def test_only_a_whole_word_approves_and_a_prompt_keeps_its_verb(text):
    reply = parse_reply(text)
    if reply and reply.verb is Verb.APPROVE:
        said = text.partition(":")[0] if reply.comment else text
        assert letters(said) in {letters(word) for word, verb in VERBS.items() if verb is Verb.APPROVE}
    assert all(parse_prompted(verb, text).verb is verb for verb in (Verb.EDIT, Verb.REPLAN))


@fuzz(st.sampled_from(["yes", "ok", "approve", "👍"]), st.text(), st.characters(categories=["L", "N"]))
def test_a_yes_with_anything_more_to_say_never_approves(word, filler, more):
    assume(":" not in filler and not (word + filler + more).isalpha())  # a reason, or another word such as "okay"
    assert parse_reply(word + filler + more) is None
    assert parse_reply(more + filler + word) != Reply(Verb.APPROVE)


@example("as  long\nas")
@example("na\N{COMBINING TILDE}o")
@fuzz(st.sampled_from([*LISTS["hedges"], *(word for word in VERBS if VERBS[word] is Verb.REJECT)]).flatmap(untidy))
def test_a_reason_with_a_doubt_never_approves(doubt):
    assert parse_reply(f"approve: checked, {doubt} it is small") is None


@fuzz(st.sampled_from(list(VERBS)), st.data())
def test_an_untidy_word_means_the_same(word, data):
    assert parse_reply(data.draw(untidy(word))) == Reply(VERBS[word])


@fuzz(st.sampled_from([Verb.APPROVE, Verb.REJECT]), st.data(), examples=25)
def test_an_untidy_command_means_the_same(verb, data):
    assert parse_reply(data.draw(untidy(f"{verb}: 42"))) == Reply(verb, "42")
    assert parse_reply_for_all(data.draw(untidy(f"{verb} all"))) == Reply(verb)


@fuzz(
    st.dictionaries(st.sampled_from(["a", "to", "b.c", "größe"]), st.text("ab =,\n'1"), min_size=1),
    st.sampled_from(['{}="{}"', "{} = “{}”"]),
    st.sampled_from([" ", ", ", "\n", "\r\n", ",\r\n"]),
)
def test_quoted_edits_come_back_as_typed(edits, form, gap):
    assert parse_reply("Edit " + gap.join(form.format(*pair) for pair in edits.items())) == Reply(
        Verb.EDIT, None, edits
    )


@fuzz(option_lists, st.data())
def test_an_untidy_option_names_itself_and_no_other(options, data):
    option = data.draw(st.sampled_from(options))
    assert named_options(data.draw(untidy(option)), options) == [options.index(option)]


@fuzz(option_lists, soup([*OPTIONS, *REPLIES], 4))
def test_a_named_option_is_in_the_reply_by_its_words_or_its_number(options, reply):
    for at in named_options(reply, options) or ():
        assert letters(options[at]) in letters(reply) or str(at + 1) in reply
