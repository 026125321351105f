/*
 * The virtual machine that runs a script's clauses.
 *
 *   events.c        turns an event of the agent into a firing, and finds it a workspace
 *   *_events.c      work out the firings that follow from system calls and from locks
 *   vm_fire()       runs the firing's clauses in order, as machine code or through interpret.c
 *   records.c       publishes what they record, and their faults
 *   the others      do the work of single instructions, which operations.c lists
 *
 * It is compiled twice. In the agent it runs the program's probes, under the agent's rules: it
 * calls no libc, and a signal handler may start another firing in the middle of one. In the command
 * it runs BEGIN, END and tick, on the same observer memory.
 *
 * A script cannot harm the program, because clauses have no loops and every access through a
 * pointer is checked (memory.c). The program cannot harm the command either: the command runs its
 * own copy of the bytecode, and checks every offset that it reads from the observer memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/observer.h"
#include "d/vm/layout.h"
#include "segment/hooks.h"

/* One firing of one probe. */
struct firing {
    const struct script_site *site;
    const uint64_t *arguments;
    unsigned argument_count;
    int32_t pid; /* apart from `tid`, or one load would copy both and wait for their two stores */
    const char *signature;                     /* of a runtime's probe, or NULL */
    const struct registers *registers;         /* or NULL */
    const struct dwarf_registers *interrupted; /* at a tick; else NULL */
    uint64_t timestamp;                        /* if it stands for an earlier moment; else 0 */
    uint64_t address;                          /* of the instruction, or 0 */
    enum {
        FIRED_AT_OTHER,
        FIRED_AT_ENTRY,
        FIRED_AT_RETURN,
        FIRED_IN_LOCK, /* within the call that the thread's `open_lock` describes */
        FIRED_BY_PROXY /* by another thread than its own: see proc_events.c */
    } place;
    int32_t tid;
};

struct vm;
/* Returns true if the clause must end there. */
typedef bool vm_operation(struct vm *vm, struct script_instruction instruction);
/* A clause's machine code. Returns the index of the instruction at which it ended. */
typedef uint32_t vm_clause(struct vm *vm);

struct vm {
    const struct script_program *program;
    uint8_t *observer_memory;
    struct script_thread *thread;
    struct script_workspace *workspace;
    const struct firing *firing;
    const uint8_t *sites;  /* the site table; the command passes its own copy */
    const uint8_t *native; /* the machine code, or NULL */
    bool in_command;

    /* vm_fire() sets the rest. These last for the firing: */
    vm_operation *const *operations;
    uint8_t *spaces[SPACE_COUNT];
    uint16_t epoch;
    uint16_t speculation;
    bool ends_speculation;
    bool exited;
    uint8_t signal;      /* to raise once the firing is over, so that its records are not held up */
    uint64_t ring_words; /* written, but not visible until the firing is over */
    uint64_t cpu_time;   /* 0 until it is read */
    uint64_t next_token; /* where strtok() goes on */

    /* These last for one clause: */
    uint32_t enabling;
    uint32_t fault;
    uint64_t fault_value;
    uint64_t record_words; /* past SCRIPT_RECORD_WORDS if the record is lost */
    uint64_t scratch_next;
    uint64_t timestamp; /* 0 until it is read */
    uint64_t registers[SCRIPT_REGISTERS];
};

static inline uint64_t vm_timestamp(struct vm *vm)
{
    if (!vm->timestamp)
        vm->timestamp = observer_timestamp();
    return vm->timestamp;
}

static inline struct script_state *vm_state(const struct vm *vm)
{
    return (struct script_state *)vm->observer_memory;
}

static inline struct script_counters *vm_counters(const struct vm *vm)
{
    return script_counters_in(vm->program, vm->observer_memory);
}

static inline uint64_t vm_address(const struct vm *vm, const void *pointer)
{
    return SCRIPT_ADDRESS_TAG + (uint64_t)((const uint8_t *)pointer - vm->observer_memory);
}

/* Keeps the first fault of a clause. Returns 0, which callers use as their own result. */
static inline uint64_t vm_fault(struct vm *vm, enum script_fault fault, uint64_t value)
{
    if (!vm->fault) {
        vm->fault = fault;
        vm->fault_value = value;
    }
    return 0;
}

static inline void vm_drop(struct script_state *state, enum script_drop kind)
{
    __atomic_fetch_add(&state->drops[kind], 1, __ATOMIC_RELAXED);
}

/* records.c */
void vm_record_word(struct vm *vm, uint64_t word);
void vm_record_value(struct vm *vm, uint64_t value, unsigned encoding, size_t size);
void vm_commit(struct vm *vm);
/* For a clause that recorded something or had a fault. It ended at the instruction `last`. */
void vm_end_clause(struct vm *vm, uint32_t last);
void vm_make_records_visible(struct vm *vm);

/* operations.c */
extern __attribute__((visibility("hidden"))) vm_operation *const vm_operations[OP_COUNT];

/* interpret.c. Like a vm_clause, for the clause that begins at the instruction `at`. */
uint32_t vm_interpret(struct vm *vm, uint32_t at);

/* This is inline so that entries and returns each have their own call, which is then predicted. */
static inline __attribute__((always_inline)) void vm_run_clauses(struct vm *vm)
{
    const struct firing *firing = vm->firing;
    const struct script_site *site = firing->site;
    for (uint32_t i = 0; i < site->enabling_count && !vm->exited; i++) {
        const struct script_enabling *enabling = &site->enablings[i];
        if (enabling->only_pid && enabling->only_pid != (uint32_t)firing->pid)
            continue;
        vm->enabling = i;
        vm->timestamp = firing->timestamp;
        vm->scratch_next = vm->program->scratch;
        uint32_t last = vm->native ? ((vm_clause *)(vm->native + enabling->native))(vm)
                                   : vm_interpret(vm, enabling->code);
        if (vm->record_words | vm->fault)
            vm_end_clause(vm, last);
    }
}

/*
 * Runs the clauses of vm->firing. The caller has locked the workspace. If a signal is returned, the
 * caller raises it once it has unlocked the workspace.
 */
static inline __attribute__((always_inline)) int vm_fire(struct vm *vm)
{
    vm->operations = vm_operations;
    vm->spaces[SPACE_GLOBAL] = vm->observer_memory + vm->program->globals;
    vm->spaces[SPACE_THREAD] = (uint8_t *)vm->thread->variables;
    vm->spaces[SPACE_CLAUSE] = (uint8_t *)vm->workspace->variables;
    vm->spaces[SPACE_CONSTANT] = vm->observer_memory;
    vm->epoch = vm->speculation = vm->signal = 0;
    vm->ends_speculation = vm->exited = false;
    vm->ring_words = vm->cpu_time = vm->next_token = vm->record_words = 0;
    vm->fault = FAULT_NONE;
    vm_run_clauses(vm);
    if (vm->ring_words)
        vm_make_records_visible(vm);
    if (vm->exited)
        __atomic_store_n(&vm_state(vm)->exited, 1, __ATOMIC_RELEASE);
    return vm->signal;
}

/* memory.c. A function that returns NULL or false has set a fault. */

void vm_copy(void *to, const void *from, size_t size);
void *vm_allocate(struct vm *vm, uint64_t size);
bool vm_read(struct vm *vm, void *to, uint64_t address, uint64_t size);
void *vm_writable(struct vm *vm, uint64_t address, uint64_t size, bool proved);
bool vm_write_program(struct vm *vm, uint64_t address, const void *from, uint64_t size);

/* The characters of a string, which need not end in a NUL. */
struct text {
    const char *bytes;
    size_t length;
};

/* At most `limit` characters, in the observer memory or copied there. Empty after a fault. */
struct text vm_text_up_to(struct vm *vm, uint64_t address, size_t limit);

static inline struct text vm_text(struct vm *vm, uint64_t address)
{
    return vm_text_up_to(vm, address, vm->program->string_size);
}

/* A copy in scratch memory, with a NUL. */
uint64_t vm_string(struct vm *vm, struct text text);
/* The same for two texts, cut so that their NUL is within strsize. */
uint64_t vm_join(struct vm *vm, struct text first, struct text second);
/* Whether a value that is encoded like this is the one word that its register holds. */
static inline bool vm_is_own_encoding(const struct vm *vm, uint64_t value, unsigned encoding)
{
    return encoding == ENCODE_INTEGER ||
           (encoding == ENCODE_STRING_OR_ADDRESS && script_is_constant(vm->program, value));
}

/* Returns the number of words that the value needs, and stores it if they are at most `room`. */
size_t vm_encode(struct vm *vm, uint64_t *to, size_t room, uint64_t value, unsigned encoding,
                 size_t size);

/* tables.c. `keys` is a spare register, which the keys follow. */

uint64_t *vm_find_element(struct vm *vm, const struct script_schema *schema, uint64_t *keys);
/* If there is no room, it counts a drop and returns scratch memory. */
uint64_t *vm_create_element(struct vm *vm, const struct script_schema *schema, uint64_t *keys);
void vm_delete_element(struct vm *vm, const struct script_schema *schema, uint64_t *keys);
void vm_aggregate(struct vm *vm, const struct script_schema *schema, uint64_t *keys, int64_t value,
                  int64_t weight);

/* builtins.c */
uint64_t vm_argument(struct vm *vm, unsigned index, bool is_declared);
uint64_t vm_builtin(struct vm *vm, enum script_builtin builtin);
uint64_t vm_register(struct vm *vm, uint64_t number);
uint64_t vm_stack(struct vm *vm, uint64_t frames);
unsigned vm_cpu(void);

/* system.c */
/* A number in a line of /proc/PID/status, or -1. */
int64_t vm_process_number(struct vm *vm, uint32_t pid, struct text label, uint64_t column);
/* A process's name, or its whole command line. */
uint64_t vm_process_words(struct vm *vm, uint32_t pid, bool with_arguments);
bool vm_is_progeny(struct vm *vm, int64_t ancestor);
/* `question` is one of CALL_FILE_*. */
uint64_t vm_describe_file(struct vm *vm, enum script_subroutine question, int fd);

/* json.c */
uint64_t vm_json(struct vm *vm, struct text text, struct text selector);

/* subroutines.c and strings.c */
uint64_t vm_call(struct vm *vm, enum script_subroutine subroutine, const uint64_t *arguments,
                 unsigned count);
uint64_t vm_call_on_strings(struct vm *vm, enum script_subroutine subroutine,
                            const uint64_t *arguments, unsigned count);
void vm_release_speculations(struct vm *vm);
