pkg_check_modules(remark_formats REQUIRED IMPORTED_TARGET jansson yaml-0.1 zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_tool_library(listings SOURCES ${sources} LINK profile patch symbols PkgConfig::remark_formats)
