/*
 * The D interpreter. It runs in the program for that program's probes, and in the command for
 * BEGIN, END and tick, on the same region. The command passes its own copy of the code, and every
 * offset read from the region is checked, so a program that scribbles there cannot crash the
 * command.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "segment/hooks.h"
#include "segment/script.h"

/* One firing of one probe. */
struct firing {
    const struct script_site *site;
    const uint64_t *arguments;
    unsigned argument_count;
    const char *signature;             /* of a runtime's probe, or NULL */
    const struct registers *registers; /* or NULL */
    uint64_t address;                  /* of the instruction, or 0 */
    enum {
        AT_OTHER,
        AT_ENTRY,
        AT_RETURN
    } place;
    int32_t pid, tid;
};

struct machine {
    const struct script_program *program;
    uint8_t *region;
    struct script_thread *thread;
    struct script_workspace *workspace;
    const struct firing *firing;
    const struct script_site *error_site; /* or NULL */
    bool in_command;

    /* The rest is machine_fire's. */
    uint16_t epoch;
    uint16_t speculation;
    bool ends_speculation;
    bool exited;
    uint8_t signal;     /* to raise once the firing is over, so that its records are not held up */
    uint64_t ring_head; /* the command sees a firing's records all at once */
    uint32_t enabling;
    uint32_t fault;
    uint64_t fault_value;
    uint64_t record_words; /* past SCRIPT_RECORD_WORDS if the record is lost */
    uint64_t scratch_next;
    uint64_t timestamp, cpu_time; /* 0 until read */
    uint64_t next_token;          /* strtok's place */
};

static inline struct script_state *machine_state(const struct machine *machine)
{
    return (struct script_state *)machine->region;
}

static inline uint64_t machine_address(const struct machine *machine, const void *pointer)
{
    return SCRIPT_ADDRESS_TAG + (uint64_t)((const uint8_t *)pointer - machine->region);
}

/* Returns 0, for the caller to return in its turn. */
static inline uint64_t machine_fault(struct machine *machine, enum script_fault fault,
                                     uint64_t value)
{
    if (!machine->fault) {
        machine->fault = fault;
        machine->fault_value = value;
    }
    return 0;
}

static inline void machine_drop(struct script_state *state, enum script_drop kind)
{
    __atomic_fetch_add(&state->drops[kind], 1, __ATOMIC_RELAXED);
}

/* fire.c */

/* Runs the clauses of machine->firing. The caller has borrowed the workspace, and raises the signal
 * that is returned, if any, once it has given that back. */
int machine_fire(struct machine *machine);
void machine_record_word(struct machine *machine, uint64_t word);
void machine_record_value(struct machine *machine, uint64_t value, unsigned encoding, size_t size);
void machine_commit(struct machine *machine);

/* interpret.c: returns the instruction at which the clause ended or faulted. */
const struct script_instruction *machine_run(struct machine *machine,
                                             const struct script_instruction *code);

/* memory.c. What returns NULL or false has set a fault. */

void machine_copy(void *to, const void *from, size_t size);
void *machine_allocate(struct machine *machine, uint64_t size);
bool machine_read(struct machine *machine, void *to, uint64_t address, uint64_t size);
void *machine_writable(struct machine *machine, uint64_t address, uint64_t size, bool proved);
bool machine_write_program(struct machine *machine, uint64_t address, const void *from,
                           uint64_t size);

/* The characters of a string, which need not end in a NUL. */
struct text {
    const char *bytes;
    size_t length;
};

/* At most `limit` characters, in the region or copied there. Empty after a fault. */
struct text machine_text_up_to(struct machine *machine, uint64_t address, size_t limit);

static inline struct text machine_text(struct machine *machine, uint64_t address)
{
    return machine_text_up_to(machine, address, machine->program->string_size - 1);
}

/* A new string in scratch memory, cut to the size of strings. */
uint64_t machine_join(struct machine *machine, struct text first, struct text second);
/* Returns the number of words that the value needs, and stores it if they are at most `room`. */
size_t machine_encode(struct machine *machine, uint64_t *to, size_t room, uint64_t value,
                      unsigned encoding, size_t size);

/* tables.c. `keys` is a spare register, which the keys follow. */

uint64_t *machine_find_element(struct machine *machine, const struct script_shape *shape,
                               uint64_t *keys);
/* If there is no room, it counts a drop and returns scratch memory. */
uint64_t *machine_create_element(struct machine *machine, const struct script_shape *shape,
                                 uint64_t *keys);
void machine_delete_element(struct machine *machine, const struct script_shape *shape,
                            uint64_t *keys);
void machine_aggregate(struct machine *machine, const struct script_shape *shape, uint64_t *keys,
                       int64_t value, int64_t weight);

/* builtins.c */
uint64_t machine_argument(struct machine *machine, unsigned index);
uint64_t machine_builtin(struct machine *machine, enum script_builtin builtin);
uint64_t machine_register(struct machine *machine, uint64_t number);
uint64_t machine_stack(struct machine *machine, uint64_t frames);
unsigned machine_cpu(void);

/* subroutines.c and strings.c */
uint64_t machine_call(struct machine *machine, enum script_subroutine subroutine,
                      const uint64_t *arguments, unsigned count);
uint64_t machine_call_on_strings(struct machine *machine, enum script_subroutine subroutine,
                                 const uint64_t *arguments, unsigned count);
void machine_release_speculations(struct machine *machine);
