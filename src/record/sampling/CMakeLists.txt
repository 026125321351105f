file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(record_sampling SOURCES ${sources} LINK record_state stacks)
