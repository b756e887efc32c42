# Something that a text may mean.
vision_msgs/BoundingBox2D box
# The probability that every word of the text holds for it.
float32 confidence
# The words that hold least, such as "is not in a red shirt".
string doubt
# A small JPEG of it.
sensor_msgs/CompressedImage picture
