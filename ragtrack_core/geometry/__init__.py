"""From a box to the robot: bearing, position, latitude and longitude, and the gimbal's control law."""
