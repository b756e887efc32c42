# Every parameter at its default. Copy this file and keep the lines that you change.
/**/ragtrack:
  ros__parameters:
    # The version of this file's format. (from 1 to 1)
    format_version: 1
    # Configure and activate at once. Turn off under a lifecycle manager.
    autostart: true
    # small, base, a weights file, the authors' checkpoint or an exported .onnx file.
    model: "small"
    # auto, cpu, cuda, cuda:N, or tensorrt for an .onnx model.
    device: "auto"
    # auto is int8 with light passes on a CPU, and float16 on a GPU; float32 is exact. (one of auto, float32,
    # float16, bfloat16, int8)
    precision: "auto"
    # robust reports a lost target and searches for it; paper is the authors' loop. (one of robust, paper)
    policy: "robust"
    # A further transformers zero-shot detector to propose boxes for a text: a hub name or a folder.
    grounder: "auto"
    # That a text must reach to start a target. Higher refuses more near misses, and more that is there. (from
    # 0.01 to 1)
    least_confidence: 0.5
    # Load the grounder at start-up, which costs its memory even if no text comes, and not on the first text
    # request.
    preload_grounder: false
    # Targets are kept here until they are cleared or the node is stopped, so that a tracker which died takes
    # them up again. Empty is off; launch gives it a temporary folder.
    resume_folder: ""
    # A compressed or video topic under it is used when only that has a publisher. Use none for no RGB camera.
    rgb_topic: "rgb/image_raw"
    # As rgb_topic.
    thermal_topic: "thermal/image_raw"
    # auto matches the publisher. (one of auto, reliable, best_effort)
    rgb_reliability: "auto"
    # auto matches the publisher. (one of auto, reliable, best_effort)
    thermal_reliability: "auto"
    # Images that DDS holds for each camera while the node is busy. (from 1 to 100)
    queue_depth: 10
    # A file from `ragtrack calibrate`, or aligned for cameras that line up. Empty uses both CameraInfo topics
    # if they exist, and checks whether the images line up.
    calibration: ""
    # Estimate the offset between the cameras' stamps from their images, unless thermal_offset is set.
    estimate_offset: true
    # The thermal stamp minus the RGB stamp of the same moment, in seconds. (from -4e+09 to 4e+09)
    thermal_offset: 0.0
    # Seconds that an RGB image may wait for a thermal one that is due. Less lowers latency and raises skew.
    # (from 0 to 1)
    max_wait: 0.06
    # A thermal image further than this many seconds from the RGB one is not used. (from 0.001 to 2)
    max_skew: 0.12
    # Once there is CameraInfo, follow /tf to know how the camera turns.
    use_tf: true
    # Warn in diagnostics when no describer is running.
    expect_describer: true
    # The least time between two offers of a target to the describer, in seconds. (from 0 to 3600)
    offer_period: 0.5
    # Diagnostics warn above this latency, in seconds. (from 0.001 to 60)
    warn_latency: 0.25
    # Diagnostics warn when a camera sends fewer images a second. (from 0 to 1000)
    warn_rate: 4.0
    # Diagnostics warn when the process holds more megabytes. (from 1 to 1e+06)
    warn_memory: 4096.0
/**/ragtrack_describer:
  ros__parameters:
    # The version of this file's format. (from 1 to 1)
    format_version: 1
    # auto says only what is measured. A transformers image-text model by hub name or folder, or the model's
    # name on the server, adds its own sentences where they pass the checks.
    model: "auto"
    # The base URL of an OpenAI-compatible server, which is then sent images. Empty keeps them on this
    # machine. A key is read from RAGTRACK_API_KEY.
    server: ""
    # Seconds after which a description is abandoned. (from 0.1 to 600)
    timeout: 60.0
    # crop shows the target alone; paper shows the scene and gives coordinates, which only larger models
    # follow. auto is paper for Qwen models. (one of auto, crop, paper)
    prompt: "auto"
    # auto, cpu, cuda or cuda:N.
    device: "auto"
    # The share of the time spent describing; the rest is left to the tracker. (from 0.01 to 1)
    duty_cycle: 0.5
    # CPU threads. (from 1 to 256)
    threads: 1
    # How far the model yields the CPU to the tracker. At 19 it runs only on idle cores. (from 0 to 19)
    niceness: 19
/**/ragtrack_locator:
  ros__parameters:
    # The version of this file's format. (from 1 to 1)
    format_version: 1
    # The tracker's. Only the camera_info beside it is read.
    rgb_topic: "rgb/image_raw"
    # The same, for boxes in thermal pixels.
    thermal_topic: "thermal/image_raw"
    # Positions are filtered and published in this frame, whose z must point up.
    fixed_frame: "odom"
    # A depth image that is registered to the RGB one. Empty is off.
    depth_topic: ""
    # The ground's z in fixed_frame; .nan is off. (from -100000 to 100000)
    ground_height: .nan
    # Of an upright target, in metres; 0 is off. (from 0 to 1000)
    target_height: 0.0
    # The standard deviation of TF's rotation, in degrees. (from 0 to 20)
    attitude_error: 0.5
    # The same of the height above the ground, in metres. (from 0.001 to 100)
    ground_error: 0.1
    # The same of target_height, as a share. (from 0 to 1)
    height_error: 0.06
    # The same of the depth, as a share. (from 0.001 to 1)
    depth_error: 0.02
    # Of the target, in m/s2. More follows turns sooner; less is smoother. (from 0.01 to 100)
    acceleration: 1.0
    # Seconds that a detection may wait for TF and depth to reach its stamp. (from 0 to 2)
    max_wait: 0.2
    # The robot's own NavSatFix.
    fix_topic: "gps/fix"
    # A frame whose x, y and z point east, north and up. Empty leaves ragtrack/fix off.
    enu_frame: ""
    # Also publish the pose here, such as on Nav2's goal_update. Empty is off.
    goal_topic: ""
/**/ragtrack_gimbal:
  ros__parameters:
    # The version of this file's format. (from 1 to 1)
    format_version: 1
    # What the gimbal speaks. (one of ros2_control, mavros)
    interface: "ros2_control"
    # In joint_states. It turns left, as about a URDF's z.
    pan_joint: "pan"
    # In joint_states. It turns down, as about a URDF's y.
    tilt_joint: "tilt"
    # The pan joint turns right.
    pan_reversed: false
    # The tilt joint turns up.
    tilt_reversed: false
    # In radians; positive is left, however the joint turns. (from -100 to 100)
    pan_min: -2.967
    # The same. (from -100 to 100)
    pan_max: 2.967
    # In radians; positive is down, however the joint turns. (from -3.2 to 3.2)
    tilt_min: -0.524
    # The same. (from -3.2 to 3.2)
    tilt_max: 1.571
    # Of each command, in radians a second. (from 0.001 to 20)
    max_rate: 1.571
    # Seconds by which the gimbal trails a moving command; commands lead by this. (from 0 to 1)
    lag: 0.1
    # Seconds from an image's exposure to its stamp. (from 0 to 1)
    camera_delay: 0.0
    # Seconds without a bearing, after which the gimbal is stopped. (from 0.02 to 2)
    timeout: 0.18
    # Older bearings and joint states, in seconds, are not acted on. (from 0.02 to 2)
    max_age: 0.3
    # Commands a second. (from 5 to 200)
    command_rate: 50.0
    # The node of MAVROS's gimbal plugin.
    mavros_plugin: "/mavros/gimbal_control"
    # MAVLink's gimbal_device_id; 0 is every gimbal. (from 0 to 255)
    mavros_device: 0
/**/ragtrack_console:
  ros__parameters:
    # The version of this file's format. (from 1 to 1)
    format_version: 1
    # The address to listen on. Any but loopback needs a token, from RAGTRACK_TOKEN or made up.
    host: "127.0.0.1"
    # The page's port. (from 1 to 65535)
    port: 8420
/**/ragtrack_recorder:
  ros__parameters:
    # The version of this file's format. (from 1 to 1)
    format_version: 1
    # Each start makes a new bag in here, named by the time.
    folder: "missions"
    # Also record the cameras' own images, for `ragtrack eval`. Those take far more room.
    cameras: false
    # The tracker's.
    rgb_topic: "rgb/image_raw"
    # The tracker's.
    thermal_topic: "thermal/image_raw"
    # Recording stops when the disk has fewer megabytes free. (from 0 to 1e+09)
    least_free: 500.0
