# Each runtime's description is part of the recorder; its adapter is built apart.
file(GLOB descriptions CONFIGURE_DEPENDS ../runtimes/*/runtime.c)
file(GLOB folders RELATIVE ${PROJECT_SOURCE_DIR}/src/runtimes CONFIGURE_DEPENDS ../runtimes/*/runtime.c)
list(TRANSFORM folders REPLACE "(.*)/runtime.c" "RUNTIME(\\1)")
list(JOIN folders " " runtimes)

pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ../process/*.c ../sample/*.c ../estimate/*.c)
add_tool_library(record SOURCES ${sources} ${descriptions}
                 LINK profile patch symbols agent_image PkgConfig::libdw)
set_source_files_properties(runtimes.c PROPERTIES COMPILE_DEFINITIONS
                            "RUNTIMES=${runtimes};ADAPTER_DIR=\"${CALLTIME_ADAPTER_DIR}\"")
