# PyPI's ROS builds export include folders that exist only where they were built. A ROS install is left as it is.
get_directory_property(imported_targets IMPORTED_TARGETS)
foreach(target ${imported_targets})
  get_target_property(includes ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if(includes MATCHES "/opt/python/cp3")
    list(FILTER includes EXCLUDE REGEX "^/opt/python/cp3")
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${includes}")
  endif()
endforeach()
