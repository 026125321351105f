find_library(zydis NAMES Zydis REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c x86_64/*.c)
add_tool_library(patch SOURCES ${sources} LINK symbols ${zydis})

# A cached plan is only good for the planner that made it, so the cache's key holds a hash of that.
file(GLOB planner *.[ch] x86_64/*.[ch] ../symbols/*.[ch] ../segment/hooks.h ../segment/offsets.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${planner})
foreach(source ${planner})
  file(SHA1 ${source} source_hash)
  string(SHA1 planner_hash "${planner_hash}${source_hash}")
endforeach()
set_source_files_properties(cache.c PROPERTIES COMPILE_DEFINITIONS PLANNER_HASH="${planner_hash}")
