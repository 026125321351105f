# The tool's side of the processor. The agent is built with the folder's other files.
file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_SYSTEM_PROCESSOR}/host_*.[cS])
find_library(zydis NAMES Zydis REQUIRED)
add_tool_library(arch SOURCES ${sources} LINK ${zydis})
