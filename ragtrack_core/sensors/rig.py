"""A pair of cameras over time: raw images in, frames that the tracker can trust out."""

import logging
from copy import copy
from dataclasses import replace

import numpy as np

from ragtrack_core.errors import InputError
from ragtrack_core.sensors.alignment import AlignmentCheck
from ragtrack_core.sensors.decode import check_size
from ragtrack_core.sensors.frame import Frame, Size, View, size_of
from ragtrack_core.sensors.health import CameraHealth
from ragtrack_core.sensors.registration import Registration
from ragtrack_core.sensors.tone import BitDepthWindow, ThermalWindow, fill_holes

logger = logging.getLogger(__name__)
Image = np.ndarray | View | None
MISALIGNED = (
    "the thermal image does not line up with the RGB one, so tracking uses RGB alone; run `ragtrack calibrate`, "
    "or set the calibration to `aligned` if they do"
)


def _as_view(camera: str, image: np.ndarray | View) -> View:
    view = image if isinstance(image, View) else View(np.asarray(image))
    pixels = view.pixels[..., 0] if view.pixels.shape[2:] == (1,) else view.pixels
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or pixels.dtype.kind not in "uif":
        raise InputError(f"the {camera} image must be HxW or HxWx3 numbers, not {pixels.shape} of {pixels.dtype}")
    check_size(*size_of(pixels))
    if pixels.dtype not in (np.uint8, np.uint16, np.int16):
        pixels = fill_holes(pixels.astype(np.float32, copy=False))
    return View(np.ascontiguousarray(pixels), view.bgr)


class Rig:
    """With `screened` off, every image is used as it is, as in the authors' loop."""

    def __init__(self, registration: Registration | None = None, screened: bool = True) -> None:
        self.registration = registration
        self.status = {"rgb": "missing", "thermal": "missing"}
        """For each camera: ok, missing, blank, frozen or misaligned."""
        self._screened = screened
        self._tones: dict[str, BitDepthWindow | ThermalWindow] = {"rgb": BitDepthWindow(), "thermal": ThermalWindow()}
        self._health = {"rgb": CameraHealth(), "thermal": CameraHealth()}
        self._alignment = AlignmentCheck()
        self._rgb_size: Size | None = None
        self._time = 0.0

    def frame(self, rgb: Image, thermal: Image, time: float | None = None) -> Frame:
        """`time` is in seconds; without it, frames count as 30 a second."""
        images = {"rgb": rgb, "thermal": thermal}
        views = {camera: _as_view(camera, image) for camera, image in images.items() if image is not None}
        if not views:
            raise InputError("a frame needs an RGB image, a thermal image or both")
        self._time = self._time + 1 / 30 if time is None else time
        self.status = dict.fromkeys(images, "missing")
        views = {camera: self._toned(camera, view) for camera, view in views.items()}
        size = self._frame_size(views)
        if "thermal" in views:
            to_thermal = (self.registration or Registration.aligned()).to_thermal(
                size, size_of(views["thermal"].pixels)
            )
            views["thermal"] = replace(views["thermal"], from_frame=to_thermal)
        if self._screened and self.registration is None:
            self._check_alignment(Frame(views, size))
        live = {camera: view for camera, view in views.items() if self.status[camera] == "ok"}
        frozen = {camera: view for camera, view in views.items() if self.status[camera] == "frozen"}
        fresh = bool(live) and all(self._health[camera].changed for camera in live)
        return Frame(live or frozen, size, self._time, fresh)

    def fork(self) -> "Rig":
        """A rig that goes its own way from here, for frames out of order."""
        fork = copy(self)
        fork._tones = {camera: copy(tone) for camera, tone in self._tones.items()}
        fork._health = {camera: CameraHealth() for camera in self._health}
        fork._alignment = copy(self._alignment)
        return fork

    def _toned(self, camera: str, view: View) -> View:
        tone, is_raw = self._tones[camera], view.pixels.dtype != np.uint8
        # Thermal cores can put telemetry in their outer rows, which goes on changing while the image is frozen.
        pixels = view.pixels[3:-3]
        if self._health[camera].outlasts_a_shutter(self._time):
            tone.window = None  # It may be a scene of less contrast than the last, and not a blank image.
        low, high = (tone.window or (0, 0)) if is_raw else (0, 255)
        self.status[camera] = self._health[camera].check(pixels, self._time, high - low) if self._screened else "ok"
        if is_raw and self.status[camera] != "blank":
            return replace(view, window=tone.update(pixels))
        return view

    def _frame_size(self, views: dict[str, View]) -> Size:
        if "rgb" in views:
            self._rgb_size = size_of(views["rgb"].pixels)
        calibrated = self.registration.rgb_size if self.registration else None
        return self._rgb_size or (
            calibrated if calibrated and calibrated != (1, 1) else size_of(views["thermal"].pixels)
        )

    def _check_alignment(self, frame: Frame) -> None:
        if set(self.status.values()) == {"ok"}:
            was_misaligned = self._alignment.misaligned
            self._alignment.update(frame)
            if self._alignment.misaligned and not was_misaligned:
                logger.warning(MISALIGNED)
        if self._alignment.misaligned and self.status["thermal"] in ("ok", "frozen"):
            self.status["thermal"] = "misaligned"
