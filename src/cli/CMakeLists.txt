file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB commands CONFIGURE_DEPENDS commands/*.c)

foreach(command ${commands})
  get_filename_component(name ${command} NAME_WE)
  string(APPEND command_list "COMMAND(${name})\n")
endforeach()
file(CONFIGURE OUTPUT command_list.inc CONTENT "${command_list}")

add_executable(calltime ${sources} ${commands})
target_link_libraries(calltime PRIVATE tool)
target_compile_definitions(calltime PRIVATE CALLTIME_ADAPTER_DIR="${CALLTIME_ADAPTER_DIR}")
set_target_properties(calltime PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
