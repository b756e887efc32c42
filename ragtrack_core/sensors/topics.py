"""Topic naming conventions of image_transport, image_proc and TF."""

TRANSPORTS = ("compressed", "compressedDepth", "ffmpeg", "foxglove", "h264", "h265", "theora", "zstd")
"""In order of preference, after the raw image."""


def base_topic(image_topic: str) -> str:
    base, _, last = image_topic.rpartition("/")
    return base if last in TRANSPORTS and base else image_topic


def transport_rank(image_topic: str) -> int:
    last = image_topic.rpartition("/")[2]
    return TRANSPORTS.index(last) if last in TRANSPORTS else -1


def camera_info_topic(image_topic: str) -> str:
    namespace, slash, _ = base_topic(image_topic).rpartition("/")
    return f"{namespace}{slash}camera_info"


def is_rectified(image_topic: str) -> bool:
    return "rect" in base_topic(image_topic).rpartition("/")[2].replace("correct", "")


def is_static(tf_topic: str) -> bool:
    return tf_topic.endswith("_static")
