"""Topic naming conventions of image_transport."""


def camera_info_topic(image_topic: str) -> str:
    namespace, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{namespace}{slash}camera_info"
