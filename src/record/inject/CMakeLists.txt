# Each runtime's description is part of the recorder; its adapter is built apart.
file(GLOB descriptions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/runtimes/*/runtime.c)
list(TRANSFORM descriptions REPLACE ".*/([^/]+)/runtime.c" "RUNTIME(\\1)" OUTPUT_VARIABLE runtimes)
list(JOIN runtimes " " runtimes)
set_source_files_properties(runtimes.c PROPERTIES COMPILE_DEFINITIONS
                            "RUNTIMES=${runtimes};ADAPTER_DIR=\"${CALLTIME_ADAPTER_DIR}\"")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(record_inject SOURCES ${sources} ${descriptions} LINK record_collect agent_image)
