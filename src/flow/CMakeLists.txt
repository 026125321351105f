file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(flow SOURCES ${sources} LINK record views)
