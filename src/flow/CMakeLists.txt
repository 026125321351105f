file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/writer\\.c$") # which is part of the agent
add_tool_library(flow SOURCES ${sources} LINK record views)
