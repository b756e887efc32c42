# One target on one frame.
string id
# tracking, uncertain or lost, as in TrackStatus
string state
# Under the robust policy, the probability that the box is on the target.
float32 score
# A best guess while uncertain; the last box that was tracking while lost.
vision_msgs/BoundingBox2D box
# Of the box in the image, in pixels a second.
float32 velocity_x
float32 velocity_y
string text
# Seconds since the last frame that the network has answered.
float32 answer_age
# left, right, top or bottom once the target has left the image there; otherwise empty.
string edge
