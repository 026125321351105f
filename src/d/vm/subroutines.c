/* Subroutines, and the actions that take effect in the probe. Those on strings are in strings.c. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "agent/observer.h"
#include "arch/guest.h"
#include "d/vm/machine.h"

enum {
    SPECULATION_FREE,
    SPECULATION_ACTIVE,
    SPECULATION_ENDING /* plus who is ending it */
};
enum {
    CHILL_LIMIT_NS = 500 * 1000 * 1000,
    ANCESTOR_LIMIT = 256
};

static uint64_t allocate_zeros(struct machine *machine, uint64_t size)
{
    void *memory = machine_allocate(machine, size);
    return memory ? machine_address(machine, memset(memory, 0, size)) : 0;
}

/* A NUL follows the copy, so that stringof() ends there. */
static uint64_t copy_in(struct machine *machine, uint64_t address, uint64_t size)
{
    char *copy = machine_allocate(machine, size < UINT64_MAX ? size + 1 : size);
    if (!copy || !machine_read(machine, copy, address, size))
        return 0;
    copy[size] = '\0';
    return machine_address(machine, copy);
}

static uint64_t copy_in_string(struct machine *machine, uint64_t address, uint64_t limit)
{
    uint64_t most = machine->program->string_size - 1;
    struct text text = machine_text_up_to(machine, address, limit < most ? limit : most);
    return machine_join(machine, text, (struct text){"", 0});
}

static void copy_bytes(struct machine *machine, uint64_t from, uint64_t to, uint64_t size)
{
    void *destination = machine_writable(machine, to, size, false);
    if (destination)
        machine_read(machine, destination, from, size);
}

static void copy_out(struct machine *machine, uint64_t from, uint64_t to, uint64_t size)
{
    void *copy = machine_allocate(machine, size);
    if (copy && machine_read(machine, copy, from, size))
        machine_write_program(machine, to, copy, size);
}

static void copy_out_string(struct machine *machine, uint64_t from, uint64_t to, uint64_t limit)
{
    struct text text = machine_text(machine, from);
    uint64_t terminated = machine_join(machine, text, (struct text){"", 0});
    if (!machine->fault)
        copy_out(machine, terminated, to, text.length < limit ? text.length + 1 : limit);
}

static void chill(struct machine *machine, uint64_t duration)
{
    if (duration > CHILL_LIMIT_NS) {
        machine_fault(machine, FAULT_ILLEGAL_OPERATION, 0);
        return;
    }
    for (uint64_t start = observer_timestamp(); observer_timestamp() - start < duration;)
        __builtin_ia32_pause();
    machine->timestamp = 0;
}

/* The fourth field of /proc/PID/stat. The second is in parentheses, and may hold anything. */
static uint64_t parent_of(uint64_t pid)
{
    char text[96] = "/proc/", digits[20];
    size_t length = strlen(text), count = 0;
    for (; pid; pid /= 10)
        digits[count++] = '0' + pid % 10;
    while (count)
        text[length++] = digits[--count];
    memcpy(text + length, "/stat", sizeof "/stat");

    long file = system_call(SYS_open, text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    long size = system_call(SYS_read, file, text, sizeof text), at = size - 1;
    system_call(SYS_close, file);
    while (at >= 0 && text[at] != ')')
        at--;
    for (at += sizeof ") S"; at < size && text[at] >= '0' && text[at] <= '9'; at++)
        pid = pid * 10 + (text[at] - '0');
    return pid;
}

static bool is_progeny(const struct machine *machine, uint64_t ancestor)
{
    uint64_t pid = machine->firing->pid;
    for (int depth = 0; pid && pid != ancestor && depth < ANCESTOR_LIMIT; depth++)
        pid = parent_of(pid);
    return pid == ancestor;
}

static void raise_signal(struct machine *machine, uint64_t signal)
{
    if (signal >= NSIG)
        machine_fault(machine, FAULT_ILLEGAL_OPERATION, 0);
    else
        machine->signal = signal;
}

static uint64_t random_number(struct machine *machine)
{
    uint64_t *state = &machine->workspace->random;
    *state = (*state ? *state : observer_timestamp()) * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

static uint64_t begin_speculation(struct machine *machine)
{
    struct script_state *state = machine_state(machine);
    for (uint32_t id = 1; id <= machine->program->speculation_count; id++) {
        uint32_t expected = SPECULATION_FREE;
        if (__atomic_compare_exchange_n(&state->speculations[id], &expected, SPECULATION_ACTIVE,
                                        false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
            return id;
    }
    machine_drop(state, DROP_SPECULATION);
    return 0;
}

static bool is_speculation(struct machine *machine, uint64_t id)
{
    if (id > machine->program->speculation_count)
        return machine_fault(machine, FAULT_ILLEGAL_OPERATION, 0);
    return id && machine_state(machine)->speculations[id] == SPECULATION_ACTIVE;
}

static void speculate(struct machine *machine, uint64_t id)
{
    if (is_speculation(machine, id))
        machine->speculation = id;
    else
        machine_fault(machine, FAULT_ABANDONED, 0);
}

static uint32_t ending_mark(const struct machine *machine)
{
    return SPECULATION_ENDING + machine->firing->tid;
}

static uint64_t end_speculation(struct machine *machine, uint64_t id)
{
    if (!is_speculation(machine, id))
        return 0;
    machine_state(machine)->speculations[id] = ending_mark(machine);
    machine->ends_speculation = true;
    return id;
}

void machine_release_speculations(struct machine *machine)
{
    uint32_t *speculations = machine_state(machine)->speculations;
    for (uint32_t id = 1; id <= machine->program->speculation_count; id++)
        if (speculations[id] == ending_mark(machine))
            __atomic_store_n(&speculations[id], SPECULATION_FREE, __ATOMIC_RELEASE);
    machine->ends_speculation = false;
}

static uint64_t symbol(struct machine *machine, uint64_t address)
{
    struct script_place place = {
        machine->in_command ? machine_state(machine)->target : machine->firing->pid, 0, address};
    uint64_t *value = machine_allocate(machine, sizeof *value + sizeof place);
    if (!value)
        return 0;
    value[0] = sizeof place;
    memcpy(value + 1, &place, sizeof place);
    return machine_address(machine, value);
}

uint64_t machine_call(struct machine *machine, enum script_subroutine subroutine,
                      const uint64_t *arguments, unsigned count)
{
    switch (subroutine) {
    case CALL_ALLOCA:
        return allocate_zeros(machine, arguments[0]);
    case CALL_BCOPY:
        copy_bytes(machine, arguments[0], arguments[1], arguments[2]);
        return 0;
    case CALL_CHILL:
        chill(machine, arguments[0]);
        return 0;
    case CALL_COPYIN:
        return copy_in(machine, arguments[0], arguments[1]);
    case CALL_COPYINSTR:
        return copy_in_string(machine, arguments[0], count > 1 ? arguments[1] : UINT64_MAX);
    case CALL_COPYINTO:
        copy_bytes(machine, arguments[0], arguments[2], arguments[1]);
        return 0;
    case CALL_COPYOUT:
        copy_out(machine, arguments[0], arguments[1], arguments[2]);
        return 0;
    case CALL_COPYOUTSTR:
        copy_out_string(machine, arguments[0], arguments[1], arguments[2]);
        return 0;
    case CALL_END_SPECULATION:
        return end_speculation(machine, arguments[0]);
    case CALL_EXIT:
        machine_state(machine)->exit_status = arguments[0];
        machine->exited = true;
        return 0;
    case CALL_PROGENYOF:
        return is_progeny(machine, arguments[0]);
    case CALL_RAISE:
        raise_signal(machine, arguments[0]);
        return 0;
    case CALL_RAND:
        return random_number(machine);
    case CALL_SPECULATE:
        speculate(machine, arguments[0]);
        return 0;
    case CALL_SPECULATION:
        return begin_speculation(machine);
    case CALL_STACK:
        return machine_stack(machine, arguments[0]);
    case CALL_STOP:
        raise_signal(machine, SIGSTOP);
        return 0;
    case CALL_SWAP16:
        return __builtin_bswap16(arguments[0]);
    case CALL_SWAP32:
        return __builtin_bswap32(arguments[0]);
    case CALL_SWAP64:
        return __builtin_bswap64(arguments[0]);
    case CALL_SYMBOL:
        return symbol(machine, arguments[0]);
    case CALL_UREGS:
        return machine_register(machine, arguments[0]);
    default:
        return machine_call_on_strings(machine, subroutine, arguments, count);
    }
}
