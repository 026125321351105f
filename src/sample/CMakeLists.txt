file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(sample SOURCES ${sources} LINK estimate process)
