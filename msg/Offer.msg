# A confident view of a target, from the tracker to the describer.
string id
# The user's own text.
string words
# In the pixels of the images below.
vision_msgs/BoundingBox2D box
# The target's surroundings as rgb8; empty for a camera that is not in use.
sensor_msgs/Image rgb
sensor_msgs/Image thermal
