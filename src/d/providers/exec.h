/*
 * An exec is one program that a traced process has executed. Each has observer memory of its own,
 * which the children that it forks share. All execs share the variables. A script with no target
 * has one exec, the command itself.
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
    const char *runtime;        /* or NULL */
    size_t site_table_size;     /* in use */
    GPtrArray *modules;         /* struct d_module, in the order in which they were loaded */
    const struct d_exec *first; /* whose variables it shares, or NULL */
    int fd;                     /* of the first: the file that holds its memory, and where */
    uint64_t offset;
    bool awaits_variables;
    struct stacks_program *unwinder; /* or NULL: see profile.c */
    GHashTable *speculations;        /* the consumer's: identifier -> GArray of words */
};

/* Writes the bytecode into `observer_memory`, which must be all zeros. */
struct d_exec *d_exec_new(const struct d_program *program, void *observer_memory, pid_t pid,
                          pid_t target, const char *runtime);
void d_exec_free(struct d_exec *exec);

/* The module that was loaded at an address most recently, or NULL. */
struct d_module *d_exec_module_at(const struct d_exec *exec, uint64_t address);
/* Appends to the site table. Returns false if there is no room. */
bool d_exec_add_sites(struct d_exec *exec, const GByteArray *sites);
/* Tells the program where the first exec's variables are: see struct script_sharing. */
void d_exec_offer_variables(struct d_exec *exec, const struct d_exec *first);
/* Once the agent has started, maps them here too. If it could not, they are copied. */
void d_exec_take_variables(struct d_exec *exec, const struct d_exec *first);
/* Runs a site's clauses in the command. `sites` is a private copy of the site table. */
void d_exec_fire(struct d_exec *exec, const uint8_t *sites, uint32_t site);
/* The same in the name of a thread that has died, with one argument. */
void d_exec_fire_for(struct d_exec *exec, const uint8_t *sites, uint32_t site,
                     struct script_thread *thread, uint64_t argument);

static inline struct script_counters *d_exec_counters(const struct d_exec *exec)
{
    return script_counters_in(d_program_head(exec->program), exec->observer_memory);
}

static inline struct script_function_sites *d_exec_function_map(const struct d_exec *exec)
{
    return (void *)(exec->observer_memory + d_program_head(exec->program)->functions);
}

static inline struct script_workspace *d_exec_workspace(const struct d_exec *exec, size_t index)
{
    return script_workspace_at(d_program_head(exec->program), exec->observer_memory, index);
}

/* How many workspaces may hold anything. */
size_t d_exec_workspace_count(const struct d_exec *exec);
