pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(process SOURCES ${sources} LINK arch symbols PkgConfig::libdw)
