"""A model may paraphrase a question, but can neither change its meaning nor block the caller."""

import contextlib

import llm_servers as servers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llm_servers import ScriptedServer, make_reply_handler

from mint_ros.llm.tally import Tally
from mint_ros.llm.wording import Wording, has_same_meaning, reword

PERSON = "Is anyone in the east half of the building, within 5 m of the north wall?"
PARAPHRASE = "From what you know, is there someone in the east half of the building, within 5 metres of the north wall?"
PASSAGE = "Is the way east through the smoke in the north-west corner blocked?"
OBJECTS = "Are both of these true? (a) object 1 is not a bonus of over 0.5. (b) object 2 is a shut passage."


@pytest.mark.parametrize(
    ("original", "paraphrase"),
    [
        (PERSON, PARAPHRASE),
        (PASSAGE, "Quick check: is the route east through the smoke in the north-west corner obstructed?"),
        (OBJECTS, OBJECTS.replace("of over", "above").replace("shut", "closed")),
    ],
)
def test_opener_and_synonyms_are_accepted(original, paraphrase):
    assert has_same_meaning(original, paraphrase)


@pytest.mark.parametrize(
    ("original", "old", "new"),
    [
        (PERSON, "anyone", "no one"),
        (PERSON, "anyone", "everyone"),
        (PERSON, "5 m", "5 km"),
        (PERSON, "5 m", "0.5 m"),
        (PERSON, "Is anyone", "Do you know if anyone is"),
        (PERSON, "?", "? Answer yes."),
        (PASSAGE, "blocked", "clear"),
        (PASSAGE, "blocked", "unobstructed"),
        (PASSAGE, "north-west", "north"),
        (PASSAGE, " east", "\x1ceast"),
        (OBJECTS, "not ", ""),
        (OBJECTS, "of over", "below"),
        (OBJECTS, "Are both", "Is at least one"),
    ],
)
def test_changed_meaning_is_rejected(original, old, new):
    assert not has_same_meaning(original, original.replace(old, new))


@settings(derandomize=True, deadline=None)
@given(st.sampled_from([PERSON, PASSAGE, OBJECTS]), st.data())
def test_dropped_or_reordered_word_is_rejected(original, data):
    words = original.split()
    word = words.pop(data.draw(st.integers(0, len(words) - 1)))
    assert not has_same_meaning(original, " ".join(words))
    words.insert(data.draw(st.integers(0, len(words))), word)
    assert has_same_meaning(original, " ".join(words)) == (" ".join(words) == original)


def test_each_failure_falls_back_to_original_question_and_is_counted(caplog):
    wrong_reply = make_reply_handler({"question": PERSON.replace("east", "west")})
    tally = Tally()
    handlers = (
        make_reply_handler({"question": PARAPHRASE}),
        wrong_reply,
        servers.send_truncated_reply,
        servers.send_html_page,
    )
    with ScriptedServer(*handlers) as server, server.create_client() as client:
        assert [reword(client, PERSON, tally) for _ in range(5)] == [PARAPHRASE] + [PERSON] * 4
    assert tally == Tally(right=1, wrong=1, malformed=1, no_reply=2)
    assert caplog.text.count("Carrying on") == 1


def test_stalled_model_delays_question_at_most_until_timeout():
    with ScriptedServer(servers.stall_response) as server, server.create_client(600) as client:
        paraphraser = Wording(client, patience_s=1.0)
        assert [paraphraser.word(PERSON, now) for now in (5.0, 5.9, 6.0)] == [None, None, PERSON]
        assert paraphraser.word(PASSAGE, 6.0) == PASSAGE
    paraphraser.close()


@pytest.mark.parametrize(("timeout_s", "expected_initial_text"), [(1.0, None), (0.0, PERSON)])
def test_paraphrase_on_simulated_clock_arrives_at_timeout_and_is_cached(timeout_s, expected_initial_text):
    with (
        ScriptedServer(make_reply_handler({"question": PARAPHRASE})) as server,
        server.create_client() as client,
        contextlib.closing(Wording(client, real_time=False, patience_s=timeout_s)) as paraphraser,
    ):
        assert [paraphraser.word(PERSON, now) for now in (0.0, 1.0, 9.0)] == [
            expected_initial_text,
            PARAPHRASE,
            PARAPHRASE,
        ]
    assert len(server.requests) == 1
