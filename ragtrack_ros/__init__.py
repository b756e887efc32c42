"""ROS 2 nodes around ragtrack_core: messages in, core called, messages out."""
