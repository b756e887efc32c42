import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragtrack_core import AmbiguousTarget, Box, Candidate, TargetNotFound
from ragtrack_core.language.choice import choose
from ragtrack_core.language.request import parse

SIZE = 640, 480


def at(x, confidence):
    return Candidate(Box(x, 100, 20, 50), confidence, "is not red")


def test_two_that_fit_about_equally_are_named_and_not_guessed_between():
    with pytest.raises(AmbiguousTarget, match=r"90% at \(20, 125\), 80% at \(310, 125\)") as error:
        choose([at(10, 0.9), at(300, 0.8)], parse("a person"), SIZE)
    assert len(error.value.candidates) == 2
    assert choose([at(10, 0.9), at(300, 0.2)], parse("a person"), SIZE).box.x == 10


def test_a_refusal_says_which_word_failed():
    with pytest.raises(TargetNotFound, match=r"20% at \(20, 125\), is not red"):
        choose([at(10, 0.2)], parse("a red car"), SIZE)


def test_the_middle_one_of_three_is_between_the_others():
    assert choose([at(10, 0.9), at(60, 0.9), at(200, 0.9)], parse("the person in the middle"), SIZE).box.x == 60


@given(
    st.lists(st.builds(at, st.integers(0, 600), st.floats(0.05, 1)), max_size=6),
    st.sampled_from(["a car", "the car on the left", "the second car from the right", "the largest car"]),
    st.floats(0.05, 1),
)
def test_whatever_is_chosen_has_the_least_confidence(candidates, text, least):
    candidates.sort(key=lambda one: -one.confidence)
    try:
        assert choose(candidates, parse(text), SIZE, least).confidence >= least
    except TargetNotFound as refusal:
        assert refusal.candidates == candidates
