"""A pair of cameras over time: raw images in, frames that the tracker can trust out."""

import math
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.result import Box
from ragtrack_core.sensors.alignment import AlignmentCheck
from ragtrack_core.sensors.decode import check_size
from ragtrack_core.sensors.frame import Frame, Size, View, size_of
from ragtrack_core.sensors.health import CameraHealth
from ragtrack_core.sensors.lens import Lens
from ragtrack_core.sensors.lens_pair import overlay
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.slow_work import Runner, at_once
from ragtrack_core.sensors.tone import BitDepthWindow, ThermalWindow, fill_holes

_TIME_DIGITS = 5
"""Coarser than a stamp's rounding as a float, so that a video and its bag give the same boxes."""
_STRETCHED = Registration.aligned()
_to_thermal = lru_cache(maxsize=16)(Registration.to_thermal)
Image: TypeAlias = np.ndarray | View | None


def _as_view(camera: str, image: np.ndarray | View) -> View:
    view = image if isinstance(image, View) else View(np.asarray(image))
    pixels = view.pixels[..., 0] if view.pixels.shape[2:] == (1,) else view.pixels
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or pixels.dtype.kind not in "uif":
        raise InputError(f"the {camera} image must be HxW or HxWx3 numbers, not {pixels.shape} of {pixels.dtype}")
    check_size(*size_of(pixels))
    if pixels.dtype not in (np.uint8, np.uint16, np.int16):
        pixels = fill_holes(pixels.astype(np.float32, copy=False))
    return View(np.ascontiguousarray(pixels), view.bgr, lens=view.lens, orientation=view.orientation)


class Rig:
    """With `screened` off, every image is used as it is, as in the authors' loop.

    With `awaits_rgb`, thermal keeps its own pixels until there has been an RGB image, whatever the calibration says.
    """

    def __init__(
        self,
        registration: Registration | None = None,
        screened: bool = True,
        run: Runner = at_once,
        awaits_rgb: bool = False,
    ) -> None:
        self.registration = registration
        self.status = {"rgb": "missing", "thermal": "missing"}
        """For each camera: ok, missing, blank, frozen or misaligned."""
        self.screened, self._awaits_rgb = screened, awaits_rgb
        self._tones: dict[str, BitDepthWindow | ThermalWindow] = {"rgb": BitDepthWindow(), "thermal": ThermalWindow()}
        self._health = {"rgb": CameraHealth(), "thermal": CameraHealth()}
        self._alignment = AlignmentCheck(run)
        self._rgb_size: Size | None = None
        self._rgb_lens: Lens | None = None
        self._time = self._changed_at = 0.0
        self._given_time: float | None = None

    def frame(self, rgb: Image, thermal: Image, time: float | None = None) -> Frame:
        """`time` is in seconds; without it, frames count as 30 a second."""
        images = {"rgb": rgb, "thermal": thermal}
        views = {camera: _as_view(camera, image) for camera, image in images.items() if image is not None}
        if not views:
            raise InputError("a frame needs an RGB image, a thermal image or both")
        self._tick(time)
        self.status = dict.fromkeys(images, "missing")
        views = {camera: self._toned(camera, view) for camera, view in views.items()}
        size = self._frame_size(views)
        shared = Box(0, 0, *size)
        if "thermal" in views and (self._rgb_size or not self._awaits_rgb):
            views["thermal"], shared = self._registered(views["thermal"], size)
        if self.screened and self.registration is None:
            self._check_alignment(Frame(views, size), shared)
        live = {camera: view for camera, view in views.items() if self.status[camera] == "ok"}
        frozen = {camera: view for camera, view in views.items() if self.status[camera] == "frozen"}
        fresh = bool(live) and all(self._health[camera].changed for camera in live)
        if any(self._health[camera].changed for camera in live):
            self._changed_at = self._time
        own = views.get("rgb" if self._rgb_size or self.registration else "thermal")
        geometry = (own.lens, own.orientation) if own else ()
        return Frame(live or frozen, size, self._time, fresh, self._changed_at, *geometry)

    def aside(self, rgb: Image, thermal: Image) -> Frame:
        """A frame for the present moment that leaves this rig as it is."""
        fork = copy(self)
        fork._tones = {camera: copy(tone) for camera, tone in self._tones.items()}
        fork._health = {camera: CameraHealth() for camera in self._health}
        fork._alignment = copy(self._alignment)
        return replace(fork.frame(rgb, thermal), time=self._time, changed_at=self._time)

    def _tick(self, time: float | None) -> None:
        """The frames' own time only moves forward, wherever the caller's starts or jumps back to."""
        if time is not None and not math.isfinite(time):
            raise InputError(f"a frame's time must be a number of seconds, not {time}")
        gap = 0 if time is None or self._given_time is None else round(time - self._given_time, _TIME_DIGITS)
        self._time, self._given_time = self._time + (gap if gap > 0 else 1 / 30), time

    def _toned(self, camera: str, view: View) -> View:
        tone, is_raw = self._tones[camera], view.pixels.dtype != np.uint8
        # Thermal cores can put telemetry in their outer rows, which goes on changing while the image is frozen.
        pixels = view.pixels[3:-3]
        if self.screened and self._health[camera].outlasts_a_shutter(self._time):
            tone.window = None  # It may be a scene of less contrast than the last, and not a blank image.
        low, high = (tone.window or (0, 0)) if is_raw else (0, 255)
        status = self._health[camera].check(pixels, self._time, high - low)
        self.status[camera] = status if self.screened else "ok"
        if is_raw and self.status[camera] != "blank":
            return replace(view, window=tone.update(pixels))
        return view

    def _frame_size(self, views: dict[str, View]) -> Size:
        if "rgb" in views:
            self._rgb_size, self._rgb_lens = size_of(views["rgb"].pixels), views["rgb"].lens
        calibrated = self.registration.rgb_size if self.registration and not self._awaits_rgb else None
        return self._rgb_size or (
            calibrated if calibrated and calibrated != (1, 1) else size_of(views["thermal"].pixels)
        )

    def _registered(self, thermal: View, size: Size) -> tuple[View, Box]:
        """Also a part of the frame in which the cameras can be compared."""
        if self.registration is None and self._rgb_lens and thermal.lens:
            by_lenses = overlay(self._rgb_lens, thermal.lens, size, size_of(thermal.pixels))
            return by_lenses.applied(thermal), by_lenses.shared
        to_thermal = _to_thermal(self.registration or _STRETCHED, size, size_of(thermal.pixels))
        return replace(thermal, from_frame=to_thermal), Box(0, 0, *size)

    def _check_alignment(self, frame: Frame, shared: Box) -> None:
        if set(self.status.values()) in ({"ok"}, {"frozen"}):  # One frozen image alone shows another moment.
            self._alignment.update(frame, shared)
        if self._alignment.misaligned and self.status["thermal"] in ("ok", "frozen"):
            self.status["thermal"] = "misaligned"
