/* The orders that get a module measured. A thread carries them out while it waits for an answer. */
#pragma once

#include "agent/agent.h"
#include "segment/stubs.h"

extern struct stub_areas stub_areas;

/* Adds `bias` to the list's addresses. Returns 0 or -errno. */
long patching_apply(const struct patch_list *list, uint64_t bias);
/* Maps a file of stubs and patches its module: see struct stub_file_end. */
long patching_install(char *address, uint64_t size, uint64_t bias, const char *path);
