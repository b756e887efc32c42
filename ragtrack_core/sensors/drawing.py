"""Frames with their boxes and texts, for the debug image, videos and reports."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.result import Box, Result, State
from ragtrack_core.sensors.frame import Frame, Size

_LONGEST = 960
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
    frame: Frame, results: Sequence[Result], cameras: Sequence[str] = ("rgb", "thermal"), longest: int = _LONGEST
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
    for line, result in enumerate(one for one in results if one.state is not State.IDLE):
        caption = f"{result.id} {result.state} {result.score:.2f}  {result.text[:200]}"
        _write(picture, caption, (6, 18 + 22 * line), _COLOURS.get(result.state, (255, 255, 255)))
    return picture


def point_in_frame(point: tuple[float, float], size: Size) -> tuple[float, float]:
    """From a point in either panel of an `annotated` picture, for a frame of this size."""
    width, height = Frame({}, size).reduced_size(_LONGEST)
    if not (0 <= point[0] < 2 * width and 0 <= point[1] < height):
        raise InputError(f"(x={point[0]:g}, y={point[1]:g}) is outside the {2 * width}x{height} picture")
    return (point[0] % width + 0.5) * size[0] / width, (point[1] + 0.5) * size[1] / height


def jpeg(picture: np.ndarray, quality: int = 85) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[
        1
    ].tobytes()


def data_url(picture: np.ndarray) -> str:
    """An RGB picture for embedding in a page or a request."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(picture)).decode()
