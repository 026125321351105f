pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_tool_library(views SOURCES ${sources} LINK profile patch PkgConfig::jansson)

# A view that generates or embeds files adds them to the target from a file of its own.
file(GLOB_RECURSE additions CONFIGURE_DEPENDS *.cmake)
foreach(addition ${additions})
  include(${addition})
endforeach()
include(${PROJECT_SOURCE_DIR}/web/Embed.cmake OPTIONAL)
