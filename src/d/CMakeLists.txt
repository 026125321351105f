find_package(BISON 3.6 REQUIRED)
find_package(FLEX REQUIRED)
bison_target(d_parser compiler/parser.y ${CMAKE_CURRENT_BINARY_DIR}/parser.c
             DEFINES_FILE ${CMAKE_CURRENT_BINARY_DIR}/parser.h)
flex_target(d_lexer compiler/lexer.l ${CMAKE_CURRENT_BINARY_DIR}/lexer.c)
add_flex_bison_dependency(d_lexer d_parser)

# The agent's VM is part of the command too, for BEGIN, END and tick.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "events\\.c$")
set(arch ${PROJECT_SOURCE_DIR}/src/arch/${CMAKE_SYSTEM_PROCESSOR})
list(APPEND sources ${arch}/d_assembler.c ${arch}/d_operands.c ${arch}/guest_d_registers.c)

add_tool_library(d SOURCES ${sources} ${BISON_d_parser_OUTPUTS} ${FLEX_d_lexer_OUTPUTS}
                 LINK record patch stacks symbols views)

# The names of the system calls, as rows of an array that their numbers index.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include asm/unistd.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "__NR_[a-z0-9_]+ [0-9]+" rows "${macros}")
list(TRANSFORM rows REPLACE "__NR_([a-z0-9_]+) ([0-9]+)" "[\\2] = \"\\1\",\n")
list(JOIN rows "" rows)
file(CONFIGURE OUTPUT syscall_names.inc CONTENT "${rows}")
target_include_directories(d PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

embed_file(d d_prelude ${CMAKE_CURRENT_SOURCE_DIR}/compiler/prelude.d)
embed_file(d d_registers ${arch}/d_registers.d)

# ./dev fuzz sets this, with clang. Other builds only compile the harness, to keep it current.
option(CALLTIME_FUZZ "Build the D compiler's libFuzzer target" OFF)
if(CALLTIME_FUZZ)
  target_compile_options(d PRIVATE -fsanitize=fuzzer-no-link)
  add_executable(fuzz_d ${PROJECT_SOURCE_DIR}/tests/fuzz/fuzz_d.c)
  target_link_options(fuzz_d PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_d PRIVATE tool)
elseif(BUILD_TESTING)
  add_library(fuzz_d OBJECT ${PROJECT_SOURCE_DIR}/tests/fuzz/fuzz_d.c)
  target_link_libraries(fuzz_d PRIVATE tool_settings)
endif()
