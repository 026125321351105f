# What every part of the command, as opposed to code that runs in the program, is built with.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(glib REQUIRED IMPORTED_TARGET GLOBAL glib-2.0>=2.68)

add_library(tool_settings INTERFACE)
target_link_libraries(tool_settings INTERFACE PkgConfig::glib Threads::Threads m)
if(CALLTIME_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(tool_settings INTERFACE ${sanitizers} -O1)
  target_link_options(tool_settings INTERFACE ${sanitizers})
endif()

# Every tool library, for the command and the unit tests to link.
add_library(tool INTERFACE)

# add_tool_library(NAME SOURCES file... [LINK library...])
function(add_tool_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC tool_settings ${arg_LINK})
  target_link_libraries(tool INTERFACE ${name})
endfunction()

# embed_file(TARGET SYMBOL FILE) gives TARGET `const char SYMBOL[], SYMBOL_end[]`: the file's bytes,
# with a NUL at SYMBOL_end.
function(embed_file target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.S)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embed.S.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()
