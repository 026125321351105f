file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(record_waits SOURCES ${sources} LINK record_state)
