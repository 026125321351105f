find_library(zydis NAMES Zydis REQUIRED)
find_file(xxhash_header xxhash.h REQUIRED)
set(processor ${CMAKE_SYSTEM_PROCESSOR})
file(GLOB sources CONFIGURE_DEPENDS *.c ${processor}/*.c ${processor}/*/*.c ../segment/${processor}/*.S)
add_tool_library(patch SOURCES ${sources} LINK symbols ${zydis})

# A cached plan is only good for the planner that made it, so the cache's key holds a hash of that.
file(GLOB planner *.[ch] ${processor}/*.[ch] ${processor}/*/*.[ch] ../symbols/*.[ch]
     ../segment/hooks.h ../segment/offsets.h ../segment/stubs.h ../segment/${processor}/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${planner})
foreach(source ${planner})
  file(SHA1 ${source} source_hash)
  string(SHA1 planner_hash "${planner_hash}${source_hash}")
endforeach()
set_source_files_properties(cache.c PROPERTIES COMPILE_DEFINITIONS PLANNER_HASH="${planner_hash}")
