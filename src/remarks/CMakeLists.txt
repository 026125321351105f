pkg_check_modules(remark_formats REQUIRED IMPORTED_TARGET jansson yaml-0.1 zlib)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(remarks SOURCES ${sources} LINK profile symbols PkgConfig::remark_formats)
