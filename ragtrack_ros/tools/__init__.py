"""The demo, bag replay, and building the messages without colcon."""
