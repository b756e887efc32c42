cmake_minimum_required(VERSION 3.16)
project(ragtrack)

option(INSTALL_PYTHON "Install the Python packages; off where pip has done so" ON)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(interface_dependencies action_msgs builtin_interfaces sensor_msgs std_msgs vision_msgs)
foreach(dependency ${interface_dependencies})
  find_package(${dependency} REQUIRED)
endforeach()
include(ragtrack_ros/tools/wheel_includes.cmake)

file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${interface_dependencies})
ament_export_dependencies(rosidl_default_runtime)

if(INSTALL_PYTHON)
  ament_python_install_package(ragtrack_core)
  ament_python_install_package(ragtrack_ros)
  install(PROGRAMS scripts/ragtrack DESTINATION bin)
endif()
install(DIRECTORY scripts/ DESTINATION lib/${PROJECT_NAME} USE_SOURCE_PERMISSIONS)
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_package()
