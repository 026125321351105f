file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_tool_library(stacks SOURCES ${sources} LINK process symbols)
