"""The message definitions that reading and writing bags needs, with no ROS installed."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ragtrack_core.result import Box, Result, State

IMAGE, COMPRESSED_IMAGE, CAMERA_INFO = (
    f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo")
)
FFMPEG_PACKET, COMPRESSED_VIDEO = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket", "foxglove_msgs/msg/CompressedVideo"
CAMERA_TYPES = IMAGE, COMPRESSED_IMAGE, FFMPEG_PACKET, COMPRESSED_VIDEO
TRANSFORMS, FIX = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/NavSatFix"
DETECTION, DETECTIONS = "vision_msgs/msg/Detection2D", "vision_msgs/msg/Detection2DArray"
VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
    "BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
    "Detection3D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox3D bbox\nstring id",
    "Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
}
FOREIGN_PACKAGES = {
    "vision_msgs": VISION_MSGS,
    "tf2_msgs": {"TFMessage": "geometry_msgs/TransformStamped[] transforms"},
    "ffmpeg_image_transport_msgs": {
        "FFMPEGPacket": "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\nuint8 flags\n"
        "bool is_bigendian\nuint8[] data"
    },
    "foxglove_msgs": {
        "CompressedVideo": "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    },
    "mavros_msgs": {
        "GimbalDeviceAttitudeStatus": "std_msgs/Header header\nuint8 target_system\nuint8 target_component\n"
        "uint16 flags\ngeometry_msgs/Quaternion q\nfloat32 angular_velocity_x\nfloat32 angular_velocity_y\n"
        "float32 angular_velocity_z\nuint32 failure_flags",
        "GimbalManagerConfigure": "int16 sysid_primary\nint16 compid_primary\nint16 sysid_secondary\n"
        "int16 compid_secondary\nuint8 gimbal_device_id\n---\nbool success\nuint8 result",
        "GimbalManagerPitchyaw": "float32 pitch\nfloat32 yaw\nfloat32 pitch_rate\nfloat32 yaw_rate\nuint32 flags\n"
        "uint8 gimbal_device_id\n---\nbool success\nuint8 result",
    },
}
"""The few types that are needed of packages which ROS's base lacks."""
OWN_MSGS = {
    "Target": "string id\nstring state\nfloat32 score\nvision_msgs/BoundingBox2D box\nfloat32 velocity_x\n"
    "float32 velocity_y\nstring text\nfloat32 answer_age\nstring edge",
    "Targets": "std_msgs/Header header\nTarget[] targets",
    "TrackStatus": "string IDLE=idle\nstring TRACKING=tracking\nstring UNCERTAIN=uncertain\nstring LOST=lost\n"
    "std_msgs/Header header\nstring id\nstring state\nfloat32 score\nstring[] cameras\nstring rgb\nstring thermal\n"
    "float32 latency_ms\nfloat32 step_ms",
    "Preview": "std_msgs/Header header\nuint32 width\nuint32 height\nuint8[] rgb\nuint8[] thermal\n"
    "string rgb_status\nstring thermal_status\nTarget[] targets",
}
"""As in `msg/`, for recorded missions."""
_ROS1_VISION_MSGS = {
    "BoundingBox2D": "geometry_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesisWithPose": "int64 id\nfloat64 score\ngeometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\n"
    "sensor_msgs/Image source_img",
    "Detection2DArray": VISION_MSGS["Detection2DArray"],
}


def is_service(definition: str) -> bool:
    return "\n---\n" in definition


@cache
def typestore(ros1: bool = False) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    for package, definitions in (
        FOREIGN_PACKAGES | ({"vision_msgs": _ROS1_VISION_MSGS} if ros1 else {"ragtrack": OWN_MSGS})
    ).items():
        for name, definition in definitions.items():
            if not is_service(definition):
                store.register(get_types_from_msg(definition, f"{package}/msg/{name}"))
    return store


def box_of(bbox: Any) -> Box:
    """A vision_msgs/BoundingBox2D of ROS 2 or ROS 1."""
    centre = getattr(bbox.center, "position", bbox.center)
    return Box.around(centre.x, centre.y, bbox.size_x, bbox.size_y)


def result_of(target: Any) -> Result:
    """A ragtrack/Target."""
    return Result(box_of(target.box), target.score, State(target.state), target.id, target.text, edge=target.edge)
