# add_adapter(NAME [SHARED_SOURCE...]) builds lib/calltime/NAME.so from the C files of the calling
# folder, except runtime.c, and the given ones of this folder. It runs in the profiled program, so it
# is never sanitized, needs only libc and exports one symbol.
function(add_adapter name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/runtime\\.c$")
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/)
  add_library(${name}_adapter MODULE ${sources} ${ARGN})
  set_target_properties(${name}_adapter PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION ON)
  # The runtime keeps pointers to the hooks, and lazy binding would run the loader inside them.
  target_link_options(${name}_adapter PRIVATE -static-libgcc LINKER:-z,defs,-z,now,-z,nodelete)
  install(TARGETS ${name}_adapter LIBRARY DESTINATION ${CALLTIME_ADAPTER_DIR})
endfunction()
