import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragtrack_core import InputError
from ragtrack_core.language.request import parse
from ragtrack_core.language.sentences import clean


@pytest.mark.parametrize(
    ("text", "noun", "colour", "direction"),
    [
        ("Follow the RED Car, please!", "car", "red", None),
        ("please keep an eye on the person on the right", "person", None, (1, 0)),
        ("the drone nearest the top", "drone", None, (0, -1)),
        ("track the leftmost white horse", "horse", "white", (-1, 0)),
        ("the man in the dark shirt at the bottom left of the image", "man", "dark", (-1, 1)),
        ("the person in the white top", "person", "white", None),
        ("the walking woman carrying a bag", "woman", None, None),
        ("the building in the middle", "building", None, (0, 0)),
        ("the red traffic light", "traffic light", "red", None),
        ("the orange", "orange", None, None),
        ("robot", "robot", None, None),
        ("tracked vehicle", "tracked vehicle", None, None),
    ],
)
def test_requests_are_understood(text, noun, colour, direction):
    request = parse(text)
    assert (request.noun, request.colour, request.direction) == (noun, colour, direction)


def test_counting_and_size():
    second = parse("the second cow from the left")
    assert (second.noun, second.direction, second.rank, parse("the largest boat").size) == ("cow", (-1, 0), 1, 1)


@given(st.text(max_size=80))
def test_any_request_names_something_or_is_refused(text):
    try:
        assert parse(text).noun.strip()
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
