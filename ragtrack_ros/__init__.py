"""ROS 2 nodes around ragtrack_core: messages in, core called, messages out."""

from ragtrack_ros.build_interfaces import ensure

# Every module here needs the generated messages, and pip cannot build them while it installs.
ensure()
