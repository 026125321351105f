pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
find_package(ZLIB REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_tool_library(profile SOURCES ${sources} LINK PkgConfig::sqlite ZLIB::ZLIB)
