# Every target on one frame, oldest first, or about twice a second while no frames come.
std_msgs/Header header
Target[] targets
