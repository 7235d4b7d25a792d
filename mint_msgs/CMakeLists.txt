cmake_minimum_required(VERSION 3.21)
project(mint_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

# The message wheels export the Python and NumPy include directories of the machine that built them.
# The generator adds the local ones itself.
get_directory_property(python_bindings IMPORTED_TARGETS)
list(FILTER python_bindings INCLUDE REGEX "__rosidl_generator_py$")
set_property(TARGET ${python_bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")

file(GLOB interfaces RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES builtin_interfaces geometry_msgs sensor_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
