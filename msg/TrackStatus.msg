# The first target on one processed frame, or about twice a second while no frames come.
string IDLE=idle
string TRACKING=tracking
string UNCERTAIN=uncertain
string LOST=lost

std_msgs/Header header
string id
string state
float32 score
# The cameras used for this target: rgb, thermal, both or neither.
string[] cameras
# ok, missing, blank, frozen, misaligned or out_of_view
string rgb
string thermal
# From the image's arrival to this message, and the part of that spent tracking.
float32 latency_ms
float32 step_ms
