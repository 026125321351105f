file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(estimate SOURCES ${sources} LINK profile)
