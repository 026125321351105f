/* Finds the separate file that holds a stripped module's symbols and DWARF. */
#pragma once

#include <libelf.h>

/*
 * Looks by build id, then by debuglink: beside the module, in the folders of CALLTIME_DEBUG_PATH
 * and in /usr/lib/debug. A file from another build is passed over. Returns a path to free, or NULL.
 */
char *debug_file_find(Elf *module, const char *module_path, const char *build_id);
