/*
 * Keeps a process's mappings up to date, and gets the stubs of new modules into it. A module is
 * first planned, then staged: its stubs are mapped near it and linked. The caller then patches its
 * code. Only the exec state's server changes a process's mappings, so it may read them unlocked.
 *
 * loader_plan takes the run's lock; the rest need it held while another thread may be at work.
 */
#pragma once

#include "process/remote.h"
#include "record/inject/planner.h"

/* A module whose stubs are in place, and whose code is still to be patched. */
struct staged {
    guint mapping;   /* index in the process's mappings */
    GArray *patches; /* struct plan_patch */
};

bool loader_all_mapped(const struct process_record *process, const GArray *vmas);
void loader_drop_unmapped(struct process_record *process, const GArray *vmas,
                          struct remote *remote);
/* Plans the modules that are new among `vmas`. Returns an array for loader_stage. */
GArray *loader_plan(struct planner *planner, struct process_record *process, const GArray *vmas);
/* Frees `planned` and returns an array of struct staged. */
GArray *loader_stage(struct process_record *process, GArray *planned, struct remote *remote);
/* Adds to the semaphores of the probes in a mapping. */
void loader_raise_semaphores(const struct mapping *mapping, int memory, int amount);
/* Marks a mapping as left unpatched after all. */
void loader_give_up(struct process_record *process, struct mapping *mapping, const char *why);

/* False if the segment is not code. */
bool loader_code_pages(const Elf64_Phdr *segment, uint64_t bias, uint64_t *start, uint64_t *end);
