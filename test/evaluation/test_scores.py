import shutil
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

from ragtrack_core import Box
from ragtrack_core.evaluation import metrics
from ragtrack_core.evaluation.recordings import Timeline, published_run
from ragtrack_core.evaluation.run import Run
from ragtrack_core.io.bag_detections import Detection

BOXES = st.tuples(*[st.floats(1, 100)] * 2, *[st.floats(1, 80)] * 2)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    with tarfile.open(shared("data", "benchmarks", "published.tar.xz")) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("published"), filter="data")
    return folder


@pytest.mark.parametrize(
    ("benchmark", "tracker", "expected"),
    [
        ("LasHeR", "APFNet", {"pr": 50.01, "npr": 43.94, "sr": 36.24}),
        ("LasHeR", "BAT", {"pr": 70.24, "npr": 66.40, "sr": 56.28}),
        ("RGBT234", "BAT", {"pr": 86.81, "sr": 64.09}),
        ("GTOT", "APFNet", {"pr": 90.55, "sr": 73.65}),
    ],
)
def test_published_tables_are_reproduced(ragtrack, published, benchmark, tracker, expected):
    results, truth = published / "results" / benchmark / tracker, published / "groundtruth" / benchmark
    figures = ragtrack(
        "score", results, "--ground-truth", truth, "--benchmark", benchmark.lower(), "--json", "--report", "report"
    )
    assert {key: figures[key] for key in figures.keys() & {"pr", "npr", "sr"}} == pytest.approx(expected, abs=0.05)


def test_a_short_result_is_named_and_scored_as_by_the_toolkit(ragtrack, tmp_path):
    for folder, rows in (("truth", ["10,10,20,20"] * 5), ("result", ["10,10,20,20"] * 3 + ["90,90,5,5"])):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "bus.txt").write_text("\n".join(rows))
    figures = ragtrack("score", "result", "--ground-truth", "truth", "--benchmark", "rgbt234", "--json")
    assert figures["pr"] == 75 and "bus has 4 of 5 frames" in figures["warnings"][0]
    with pytest.raises(SystemExit, match="bus: the result has 4 frames"):
        ragtrack("score", "result", "--ground-truth", "truth", "--benchmark", "lasher")


def test_a_missing_result_names_its_sequence(ragtrack, published, tmp_path):
    results = shutil.copytree(published / "results" / "GTOT" / "APFNet", tmp_path / "APFNet")
    (results / "APFNet_BusScale.txt").unlink()
    with pytest.raises(SystemExit, match="BusScale"):
        ragtrack("score", results, "--ground-truth", published / "groundtruth" / "GTOT")


@given(BOXES, BOXES)
def test_both_ious_agree_and_are_symmetric(a, b):
    assert metrics.iou(np.array([a]), np.array([b]))[0] == pytest.approx(Box(*b).iou(Box(*a)), abs=1e-9)


@given(st.lists(BOXES, min_size=2, max_size=9), st.sampled_from(list(metrics.PROTOCOLS)))
def test_a_nan_result_never_scores_above_the_truth(boxes, benchmark):
    truths, protocol = np.round([boxes]), metrics.PROTOCOLS[benchmark]
    perfect, holed = (
        metrics.scores([metrics.measure(Run("s", boxes=b), truths, protocol)], protocol)
        for b in (truths[0], np.vstack([truths[0, :-1], [np.nan] * 4]))
    )
    assert perfect["pr"] == 100 and perfect["sr"] > 95 and all(holed[key] <= perfect[key] for key in perfect)


def test_long_term_scores_reward_saying_lost():
    truths = np.array([[[0, 0, 9, 9], [0, 0, 0, 0], [np.nan] * 4, [0, 0, 9, 9]]])

    def f_score(second):
        run = Run("s", boxes=[[0, 0, 9, 9]] * 4, states=["tracking", second, "tracking", "tracking"])
        return metrics.long_term([metrics.measure(run, truths, metrics.Protocol())])["f_score"]

    assert (f_score("lost"), f_score("tracking")) == (100, 80)


def test_real_time_scoring_uses_only_what_came_before_the_next_frame():
    moments = np.arange(1, 6) * 10**8
    detections = [Detection(moments[i], moments[i] + 150 * 10**6, Box(i, 0, 9, 9), 1) for i in (1, 3)]
    known, own = (
        published_run("s", detections, Timeline(moments, moments), 0, Box(0, 0, 9, 9), flag) for flag in (True, False)
    )
    assert [[box.x for box in run.boxes] for run in (known, own)] == [[0, 0, 1, 1, 3], [0, 1, 1, 3, 3]]
    assert (known.dropped, known.milliseconds) == (2, [150, 150])
