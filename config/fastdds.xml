<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS settings for every node, unless FASTRTPS_DEFAULT_PROFILES_FILE names another file. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <!-- The default shared-memory segment (512 kB) is smaller than one colour image, so most would be dropped. -->
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>room_for_images</transport_id>
      <type>SHM</type>
      <segment_size>5242880</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="participant" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>room_for_images</transport_id>
      </userTransports>
    </rtps>
  </participant>
  <!-- A lost message is retransmitted after the next heartbeat. The default heartbeat period is 3 s. -->
  <data_writer profile_name="writer" is_default_profile="true">
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>100000000</nanosec>
      </heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
