file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(record_state SOURCES ${sources} LINK estimate patch profile sample symbols)
