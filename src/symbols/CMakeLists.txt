pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET GLOBAL libelf libdw)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET liblzma libzstd)
# Only its header is used in the build: see debug_server.c.
pkg_check_modules(debuginfod REQUIRED libdebuginfod)
find_package(ZLIB REQUIRED)
find_library(iberty NAMES iberty REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_tool_library(symbols SOURCES ${sources}
                 LINK PkgConfig::elfutils PkgConfig::compression ZLIB::ZLIB ${iberty} ${CMAKE_DL_LIBS})
