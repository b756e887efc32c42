<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default 512 kB of shared memory is less than one image, so best-effort frames vanish.
     Point FASTRTPS_DEFAULT_PROFILES_FILE here for the camera drivers too. UDP stays on for other machines,
     even under ROS_LOCALHOST_ONLY=1: with that, use fastdds_shm_localhost.xml. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>images_shm</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <maxMessageSize>33554432</maxMessageSize>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>images_udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>images_shm</transport_id>
        <transport_id>images_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
