"""CVAT's XML and COCO's JSON as labels."""

import json
import math
from typing import Any
from xml.etree import ElementTree

from ragtrack_core.errors import InputError
from ragtrack_core.io.labels.tracks import ABSENT, MAX_FRAMES, UNLABELLED, Label, Labels
from ragtrack_core.result import Box


def _turned(box: Box, degrees: float) -> Box:
    """The upright box around one that is turned about its centre."""
    cos, sin = (abs(function(math.radians(degrees))) for function in (math.cos, math.sin))
    return Box.around(*box.centre, box.w * cos + box.h * sin, box.w * sin + box.h * cos) if degrees else box


def _cvat_box(element: ElementTree.Element) -> tuple[float, ...]:
    left, top, right, bottom = (float(element.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
    box = _turned(Box(left, top, right - left, bottom - top), float(element.get("rotation", 0)))
    return ABSENT if element.get("outside") == "1" else box


def read_cvat(text: str) -> Labels:
    """`CVAT for video` has tracks, with frames from 0. `CVAT for images` has boxes under each image."""
    if "<!DOCTYPE" in text:
        raise InputError("XML with a DOCTYPE is not accepted")
    root = ElementTree.fromstring(text)
    if root.tag != "annotations":
        raise InputError(f"it is XML of <{root.tag[:40]}>, and not CVAT's <annotations>")
    if images := root.findall("image"):
        boxes = [(image.attrib["name"], box) for image in images for box in image.findall("box")]
        labels = [Label(name, _cvat_box(box), kind=box.get("label", "")) for name, box in boxes]
        names = [image.attrib["name"] for image in images]
        return Labels(labels, 0 if all(name.startswith("frame_") for name in names) else None, names)
    labels = [
        Label(int(box.attrib["frame"]), _cvat_box(box), track.attrib["id"], track.get("label", ""))
        for track in root.findall("track")
        for box in track.findall("box")
    ]
    return Labels(labels, 0, _after_exits(labels, int(root.findtext("meta//stop_frame") or -1)))


def _after_exits(labels: list[Label], last: int) -> list[int]:
    """The frames from each `outside` box up to the next that has any box."""
    frames = sorted({int(label.frame) for label in labels})
    if frames and not 0 <= frames[0] <= max(frames[-1], last) < MAX_FRAMES:
        raise InputError(f"frames must be whole numbers from 0 to {MAX_FRAMES}")
    occupied = {label.frame for label in labels if label.box != ABSENT}
    spans = zip(frames, [*frames[1:], last + 1], strict=False)
    return [frame for start, stop in spans if start not in occupied for frame in range(start, stop)]


def _coco_track(annotation: dict[str, Any]) -> str:
    fields = annotation | (annotation.get("attributes") or {})
    return str(next((fields[name] for name in ("track_id", "instance_id", "object_id") if name in fields), ""))


def read_coco(text: str) -> Labels:
    content = json.loads(text)
    if not isinstance(content, dict) or not content.keys() >= {"images", "annotations"}:
        raise InputError("it is JSON, but lacks COCO's `images` and `annotations`")
    images = content["images"]
    if len({image.get("video_id") for image in images}) > 1:
        raise InputError("it labels several videos; export one")
    key = next((name for name in ("frame_index", "frame_id") if all(name in image for image in images)), None)
    frames = {image["id"]: int(image[key]) if key else str(image["file_name"]) for image in images}
    kinds = {category["id"]: str(category["name"]) for category in content.get("categories", ())}
    labels = []
    for one in content["annotations"]:
        box = _turned(Box(*map(float, one["bbox"])), float((one.get("attributes") or {}).get("rotation", 0)))
        frame, kind = frames[one["image_id"]], kinds.get(one.get("category_id"), str(one.get("category_id", "")))
        labels.append(Label(frame, UNLABELLED if one.get("iscrowd") else box, _coco_track(one), kind))
    return Labels(labels, covered=list(frames.values()))
