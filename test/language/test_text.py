import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragtrack_core import InputError
from ragtrack_core.language.claims import Colour
from ragtrack_core.language.request import parse
from ragtrack_core.language.sentences import clean


@pytest.mark.parametrize(
    ("text", "noun", "direction"),
    [
        ("Follow the RED Car, please!", "car", None),
        ("please keep an eye on the person on the right", "person", (1, 0)),
        ("the drone nearest the top", "drone", (0, -1)),
        ("track the leftmost white horse", "horse", (-1, 0)),
        ("the man in the dark shirt at the bottom left of the image", "man", (-1, 1)),
        ("the person in the white top", "person", None),
        ("the walking woman carrying a bag", "woman", None),
        ("the building in the middle", "building", (0, 0)),
        ("the red traffic light", "traffic light", None),
        ("the orange", "orange", None),
        ("robot", "robot", None),
        ("tracked vehicle", "tracked vehicle", None),
    ],
)
def test_requests_are_understood(text, noun, direction):
    request = parse(text)
    assert (request.kind.noun, request.direction) == (noun, direction)


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("a person in red", ["top red"]),
        ("black-and-white dog", ["whole black", "whole white"]),
        ("man in a white shirt, grey trousers and a red hat", ["top white", "trousers grey", "hat red", "thing hat"]),
        ("woman carrying a green bag", ["carried green", "thing bag"]),
        ("the person next to the red car", ["neighbour red car"]),
        ("the person not wearing a hat", ["not thing hat"]),
        ("a man without a backpack", ["not thing backpack"]),
        ("the cyclist in yellow", ["top yellow", "thing bicycle"]),
        ("the man in the dark shirt", ["top dark"]),
        ("the parked bus", ["manner"]),
    ],
)
def test_each_colour_and_detail_goes_to_what_it_names(text, claims):
    def told(claim):
        what = (claim.part, *claim.hues, claim.shade) if isinstance(claim, Colour) else (claim.sort, claim.thing)
        return " ".join(filter(None, ("not" * claim.denied, *what)))

    assert list(map(told, parse(text).claims)) == claims


def test_counting_and_size():
    second = parse("the second cow from the left")
    assert (second.kind.noun, second.direction, second.rank, parse("the largest boat").size) == ("cow", (-1, 0), 1, 1)


WORDS = "a the in on with and or not no , red dark light man hat car riding wearing next to of left is -"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join))
def test_any_order_of_known_words_is_understood_or_refused(text):
    with suppress(InputError):
        request = parse(text)
        assert request.kind.noun and request.kind.rivals and all(claim.words for claim in request.claims)


@given(st.text(max_size=80))
def test_any_request_names_something_or_is_refused(text):
    try:
        assert parse(text).kind.noun.strip()
    except InputError as error:
        assert "names no object" in str(error)


@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        ("The image shows a man in a red coat (left). He walks.", "A man in a red coat."),
        ("This is a blurry photo of a white van.", "A white van."),
        ("A.", ""),
        ("<box>(199,108,216,153)</box>", ""),
        ("The object at 199, 108 is a person.", ""),
        ("I'm sorry, I cannot see it.", ""),
        ("a car a car a car a car", ""),
    ],
)
def test_answers_become_one_sentence_or_nothing(answer, sentence):
    assert clean(answer) == sentence


@given(st.lists(st.text("abcdefg.,(1<", min_size=1, max_size=6), max_size=50))
def test_a_cleaned_answer_is_short_and_has_no_coordinates(words):
    sentence = clean(" ".join(words))
    assert len(sentence.split()) < 20 and not re.search(r"\d\W+\d|<|\. ", sentence)
