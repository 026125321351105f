/*
 * Keeps a process's mappings up to date, and gets the stubs of new modules into it. A module is
 * first planned, then staged: its stubs are mapped near it and linked. The caller then patches its
 * code. Only the exec state's server changes a process's mappings, so it may read them unlocked.
 *
 * loader_plan and loader_plan_ahead take the run's lock. Those that change a mapping need it held
 * while another thread may be at work.
 */
#pragma once

#include "process/remote.h"
#include "record/inject/planner.h"

/* The name of each memfd that holds stubs. */
#define LOADER_STUB_FILE "calltime-stubs"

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
/* Gets plans ready for the modules that the loader has mapped so far. Returns whether any was new.
 */
bool loader_plan_ahead(struct planner *planner, const struct process_record *process);
/* Frees `planned` and returns an array of struct staged. */
GArray *loader_stage(struct process_record *process, GArray *planned, struct remote *remote);
/* Adds to the semaphores of the probes in a mapping. */
void loader_raise_semaphores(const struct mapping *mapping, int memory, int amount);
/* Notes the modules that were loaded without a request. */
void loader_note_missed(const struct process_record *process);
/* Marks a mapping as left unpatched after all. */
void loader_give_up(struct process_record *process, struct mapping *mapping, const char *why);

/* The steps of staging, for a caller that takes one module at a time. */

/* Gives one of the planned mappings its `uses`, and returns it. */
struct mapping *loader_take_planned(struct process_record *process, GArray *planned, guint index);
/* Maps stubs near it and writes them. Returns its struct plan_patch, or gives up and returns NULL.
 */
GArray *loader_copy_stubs(struct process_record *process, struct mapping *mapping,
                          struct remote *remote, GArray **vmas);
/* Tells the agent where the stubs are. An area that is about to be unmapped must not be among them.
 */
void loader_publish_stub_areas(const struct process_record *process, int memory);
/* A free address within reach of the mapping, or 0. */
uint64_t loader_gap_near(const struct mapping *mapping, const GArray *vmas, uint64_t size);
void loader_take_space(GArray *vmas, uint64_t start, uint64_t size);
void loader_find_hooks(const struct exec_state *exec, uint64_t hooks[HOOK_COUNT]);
/* plan_link, with the mapping's functions and probes added to the placement. */
GArray *loader_link(const struct mapping *mapping, struct plan_placement placement, uint8_t *stubs);
/* A module may have data between its code segments, so each has its own struct patch_list. These
 * are only the lists' headers; their patches follow one another in `patches`. */
GArray *loader_patch_lists(const struct binary *binary, uint64_t bias, const GArray *patches);
