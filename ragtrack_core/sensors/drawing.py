"""Frames with their boxes and texts, for the debug image, videos and reports."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from ragtrack_core.result import Box, Result, State
from ragtrack_core.sensors.frame import Frame

_COLOURS = {State.TRACKING: (40, 220, 90), State.UNCERTAIN: (255, 190, 0), State.LOST: (240, 60, 60)}


def draw_box(picture: np.ndarray, box: Box, colour: tuple[int, int, int], thickness: int = 2) -> None:
    cv2.rectangle(
        picture, (round(box.x), round(box.y)), (round(box.x + box.w), round(box.y + box.h)), colour, thickness
    )


def _write(picture: np.ndarray, text: str, at: tuple[int, int], colour: tuple[int, int, int]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    cv2.rectangle(picture, (at[0] - 2, at[1] - height - 3), (at[0] + width + 2, at[1] + 4), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)


def annotated(
    frame: Frame, results: Sequence[Result], cameras: Sequence[str] = ("rgb", "thermal"), longest: int = 960
) -> np.ndarray:
    """The views side by side, as 8-bit RGB. A camera that is not in use is black, and a lost target has no box."""
    width, height = size = frame.reduced_size(longest)
    panels = []
    for camera in cameras:
        panel = frame.picture(camera, longest) if camera in frame.views else np.zeros((height, width, 3), np.uint8)
        for result in results:
            if result.state in (State.TRACKING, State.UNCERTAIN):
                box = result.box.scaled(size[0] / frame.size[0], size[1] / frame.size[1])
                draw_box(panel, box, _COLOURS[result.state])
                if len(results) > 1:
                    _write(panel, result.id, (round(box.x), round(box.y) - 6), _COLOURS[result.state])
        _write(panel, camera if camera in frame.views else f"{camera}: not in use", (6, height - 8), (255, 255, 255))
        panels.append(panel)
    picture = np.hstack(panels)
    for line, result in enumerate(results):
        caption = f"{result.id} {result.state} {result.score:.2f}  {result.text[:200]}"
        _write(picture, caption, (6, 18 + 22 * line), _COLOURS.get(result.state, (255, 255, 255)))
    return picture


def jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def data_url(picture: np.ndarray) -> str:
    """An RGB picture for embedding in a page or a request."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(picture)).decode()
