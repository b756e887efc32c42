import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import clip, shared

from ragtrack_core import Box, RagtrackError
from ragtrack_core.io import story
from ragtrack_core.language.describer import Describer, Subject
from ragtrack_core.sensors.rig import Rig


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            time.sleep(server.delay)
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": server.answer}}]}).encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    vars(server).update(
        requests=[], delay=0, status=200, answer="The ball is red.", url=f"http://127.0.0.1:{server.server_port}"
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture
def ball(scene_frames):
    return Rig().frame(*scene_frames[0][:2]), scene_frames[0][2]


def test_measured_attributes_describe_the_target_and_find_it_again(tracker):
    sample, box = next(story.samples())
    description = Describer.load().describe(Rig().frame(sample.rgb, sample.thermal), Box(*box))
    assert description.text == "A person in a red top and blue trousers."
    assert tracker.start(sample.rgb, sample.thermal, text=description.text).box.iou(Box(*box)) > 0.5


def test_a_small_overexposed_person_is_described_and_bare_ground_is_not():
    ((rgb, thermal, box),) = clip("rgbt234_aftertree", 1, start=93)
    frame, describer = Rig().frame(rgb, thermal), Describer.load()
    assert describer.describe(frame, box).text.startswith("A person in a white top")
    assert not describer.describe(frame, box._replace(y=box.y + 2 * box.h)).accepted


def test_a_local_model_is_run_and_its_sentence_is_true_or_replaced(ball):
    description = Describer.load("HuggingFaceTB/SmolVLM-256M-Instruct").describe(*ball, "the ball")
    assert description.accepted and "red" in description.text and len(description.text.split()) < 20


def test_thermal_is_described_when_rgb_is_dark(scene_frames, ball):
    rgb, thermal, box = scene_frames[0]
    dark = Subject.of(Rig().frame(rgb // 20, thermal), box, "")
    assert Subject.of(*ball, "").has_colour and not dark.has_colour and dark.picture[350, 90, 0] > 200


def test_a_server_gets_the_papers_prompt_and_its_answers_are_checked(server, ball):
    describer = Describer.load("Qwen2.5-VL-3B", server=server.url)
    assert describer.describe(*ball, "ball").text == server.answer
    path, body = server.requests[0]
    image, text = body["messages"][0]["content"]
    assert path == "/v1/chat/completions" and image["image_url"]["url"].startswith("data:image/jpeg")
    assert "<box>(60,320,120,380)</box>" in text["text"]
    for server.answer in ("A.", "A man riding a horse.", "A purple ball.", "(60,320,120,380)"):
        assert describer.describe(*ball, "ball").text == "A red ball.", server.answer


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"delay": 2}, "no answer|timed out"), ({"status": 500}, "HTTP 500"), ({"status": 307}, "HTTP 307")],
)
def test_a_slow_or_failing_server_is_an_error(server, ball, fault, cause):
    vars(server).update(fault)
    with pytest.raises(RagtrackError, match=cause):
        Describer.load("any", server=server.url, timeout=0.3).describe(*ball)


def test_annotating_resumes_and_keeps_corrections(ragtrack, server, tmp_path):
    folder = (
        shutil.copytree(shared("data", "layouts", "GTOT"), tmp_path / "<b>set", copy_function=shutil.copyfile)
        / "Quarreling"
    )
    folder.chmod(0o755)
    folder.parent.chmod(0o755)
    (folder / "class.txt").write_text("person")
    server.answer = "The person."
    command = ("annotate", folder.parent, "--every-frame", "--server", server.url)
    ragtrack(*command)
    texts, journal = folder / "visible_description.txt", next(folder.glob("*.jsonl"))
    whole = texts.read_text()
    # Where the server's sentence does not find the target, one that was measured does.
    assert len(whole.splitlines()) == 12 and server.answer in whole and whole.count("person") == 12
    assert any("Correcting the textual" in str(body) for _, body in server.requests)
    page = (folder.parent / "descriptions_review.html").read_text()
    assert "Model-labelled" in page and page.count("<img") == 6

    texts.unlink()
    journal.write_bytes(journal.read_bytes()[:-20])
    server.requests.clear()
    ragtrack(*command)
    assert len(server.requests) <= 2 and texts.read_text() == whole

    texts.write_text("My own words.\n")
    ragtrack(*command)
    assert texts.read_text() == "My own words.\n"
