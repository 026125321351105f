pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET GLOBAL libelf libdw)
find_package(ZLIB REQUIRED)
find_library(iberty NAMES iberty REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(symbols SOURCES ${sources} LINK PkgConfig::elfutils ZLIB::ZLIB ${iberty})
