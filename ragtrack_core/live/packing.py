"""Frames as JPEG, for those that wait in the history. A packed view's pixels are the file's bytes."""

from collections.abc import Callable
from dataclasses import replace

import cv2

from ragtrack_core.sensors.frame import View, grey
from ragtrack_core.tracking.flow import Moment

_JPEG = cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
"""With colour at full resolution, which a target of a few pixels needs."""


def _packed(view: View) -> View:
    if view.pixels.ndim == 1:
        return view
    picture = view.develop(view.pixels)
    picture = grey(picture) if view.pixels.ndim == 2 else picture
    data = cv2.imencode(".jpg", picture, _JPEG)[1]
    return replace(view, pixels=data.ravel(), bgr=False, window=None)


def _unpacked(view: View) -> View:
    return replace(view, pixels=cv2.imdecode(view.pixels, cv2.IMREAD_UNCHANGED)) if view.pixels.ndim == 1 else view


def _with_views(moment: Moment, change: Callable[[View], View]) -> Moment:
    views = {camera: change(view) for camera, view in moment.frame.views.items()}
    return moment if views == moment.frame.views else moment._replace(frame=replace(moment.frame, views=views))


def packed(moment: Moment) -> Moment:
    return _with_views(moment, _packed)


def unpacked(moment: Moment) -> Moment:
    return _with_views(moment, _unpacked)
