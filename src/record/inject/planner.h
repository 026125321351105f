/*
 * Finds or makes the plan of each module that a process maps, and decides which of its functions to
 * measure there. Planning a large module takes seconds, so it is done without the run's lock. The
 * planner's own lock makes sure that no module is planned twice.
 */
#pragma once

#include "process/procfs.h"
#include "record/collect/catalog.h"

struct planner *planner_new(struct run *run, struct module_table *modules, struct catalog *catalog);
void planner_free(struct planner *planner);

/* The binary of a module that has been planned already, if a vma is of that very file; or NULL. The
 * caller closes it. It takes the run's lock. */
struct binary *planner_find_binary(struct planner *planner, const struct vma *vma);

/* These take the run's lock, and take over `binary`. They return NULL if there is no plan. */

/* Sets `uses`, which the caller frees, to an enum plan_use for each function, and `plan` to the
 * plan to patch this process with. */
struct module *planner_get(struct planner *planner, const struct process_record *process,
                           struct binary *binary, uint64_t bias, uint8_t **uses,
                           const struct plan **plan);
/* Has the plan ready for planner_get. It is not for a recording with a client, whose probes are
 * part of a plan. */
struct module *planner_get_ahead(struct planner *planner, const struct process_record *process,
                                 struct binary *binary);
/* For the vDSO, whose functions are only named. */
struct module *planner_get_unpatched(struct planner *planner, struct binary *binary);
