/*
 * An exec is one program that a traced process has executed. Each has observer memory of its own,
 * which the children that it forks share. A script with no target has one exec, the command itself.
 */
#pragma once

#include <sys/types.h>

#include "d/compiler/program.h"
#include "d/providers/symbols.h"

struct d_exec {
    const struct d_program *program;
    pid_t pid;
    uint8_t *observer_memory;
    struct script_state *state;
    const char *runtime;      /* or NULL */
    size_t site_table_size;   /* in use */
    GPtrArray *modules;       /* struct d_module, in the order in which they were loaded */
    GHashTable *speculations; /* the consumer's: identifier -> GArray of words */
};

/* Writes the bytecode into `observer_memory`, which must be all zeros. */
struct d_exec *d_exec_new(const struct d_program *program, void *observer_memory, pid_t pid,
                          pid_t target, const char *runtime);
void d_exec_free(struct d_exec *exec);

/* The module that was loaded at an address most recently, or NULL. */
struct d_module *d_exec_module_at(const struct d_exec *exec, uint64_t address);
/* Appends to the site table. Returns false if there is no room. */
bool d_exec_add_sites(struct d_exec *exec, const GByteArray *sites);
/* Copies the global variables, and the command's thread-local ones. */
void d_exec_inherit(struct d_exec *exec, const struct d_exec *from);
/* Runs a site's clauses in the command. `sites` is a private copy of the site table. */
void d_exec_fire(struct d_exec *exec, const uint8_t *sites, uint32_t site);

static inline struct script_workspace *d_exec_workspace(const struct d_exec *exec, size_t index)
{
    return script_workspace_at(d_program_head(exec->program), exec->observer_memory, index);
}

/* How many workspaces may hold anything. */
size_t d_exec_workspace_count(const struct d_exec *exec);
