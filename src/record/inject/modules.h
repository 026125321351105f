/* The ELF files that a recording has met, each with its plan and its range of function numbers. */
#pragma once

#include "record/recording.h"

/*
 * Takes over `binary`, and fills `uses`, which the caller frees, with what to measure in this
 * process. Call it with the lock held; it lets go of it while planning. NULL if there is no plan.
 */
struct module *modules_get(struct process_record *process, struct binary *binary, uint64_t bias,
                           uint8_t **uses);
/* For the vDSO, which is only named. */
struct module *modules_get_unpatched(struct recording *recording, struct binary *binary);
/* The module and index of a function that the agent reported, or NULL. */
struct module *modules_find_function(const struct recording *recording, uint32_t function,
                                     size_t *index);
uint32_t modules_function_id(const struct module *module, size_t index);
void modules_free(struct module *module);

/* Where an address in a process is. Stubs are mapped back to the original code. */
struct location {
    const struct mapping *mapping; /* or NULL */
    uint64_t address;              /* in the file */
    ssize_t function;              /* or -1 */
    bool is_ours;                  /* in code that calltime added */
};

struct location modules_locate(const GArray *mappings, uint64_t address);
bool modules_is_measured(const struct location *location);
