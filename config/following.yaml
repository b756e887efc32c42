# For Nav2's following server, behind a walking person. It avoids no obstacles: see docs/following.md.
/**/following_server:
  ros__parameters:
    base_frame: base_link
    fixed_frame: odom
    controller_frequency: 30.0
    desired_distance: 1.5
    # The pose stops as soon as the target is in doubt. The robot drives on towards the last one for this long.
    detection_timeout: 0.5
    search_by_rotating: false
    # The pose has no heading, and is filtered already.
    skip_orientation: true
    filter_coef: 0.0
    controller:
      v_linear_max: 0.5
      v_angular_max: 1.0
      # The server does not start with this on.
      use_collision_detection: false
