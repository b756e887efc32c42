from concurrent.futures import Future
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from ragtrack_core.live.requests import Requests
from ragtrack_core.tracking.loop import Loop


@given(st.lists(st.sampled_from(["set", "add", "clear"]), max_size=8), st.randoms(use_true_random=False))
def test_searches_that_end_in_any_order_give_the_targets_of_their_arrival_order(kinds, random):
    loop, expected = Loop(), []
    requests, ids = Requests(loop), {}

    def finish(request):
        if requests.end_search(request):
            requests.admit(request, SimpleNamespace(id=ids[request]))

    for index, kind in enumerate(kinds):
        expected = [] if kind == "clear" else expected * (kind == "add") + [str(index)]
        if kind == "clear":
            requests.clear()
        else:
            ids[requests.new(None, kind == "add", Future(), searches=True)] = str(index)
        if ids and random.random() < 0.5:
            finish(random.choice(list(ids)))
    for request in random.sample(list(ids), len(ids)):
        finish(request)
    assert list(loop.targets) == expected and not requests.searching
