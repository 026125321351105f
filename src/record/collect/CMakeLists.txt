file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(record_collect SOURCES ${sources} LINK record_state record_waits stacks)
