# One frame for an operator, with nothing drawn on it. At most ten a second, and only while someone listens.
std_msgs/Header header
# The extent of box coordinates.
uint32 width
uint32 height
# Small JPEGs in those coordinates; empty for a camera that is not in use.
uint8[] rgb
uint8[] thermal
# As in TrackStatus.
string rgb_status
string thermal_status
Target[] targets
