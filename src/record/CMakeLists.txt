add_subdirectory(state)
add_subdirectory(waits)
add_subdirectory(collect)
add_subdirectory(inject)
add_subdirectory(sampling)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(record SOURCES ${sources} LINK record_inject record_sampling)
