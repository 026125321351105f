/* What a script can learn about the firing: built-in variables, arguments, registers, the stack. */
#include <linux/limits.h>
#include <string.h>

#include "agent/observer.h"
#include "arch/guest.h"
#include "d/vm/machine.h"

enum {
    REGISTER_ARGUMENTS = 6
};

unsigned machine_cpu(void)
{
    unsigned cpu = 0;
    system_call(SYS_getcpu, &cpu);
    return cpu;
}

uint64_t machine_register(struct machine *machine, uint64_t number)
{
    const struct firing *firing = machine->firing;
    if (number >= REGISTER_NONE)
        return machine_fault(machine, FAULT_ILLEGAL_OPERATION, 0);
    if (number == REGISTER_RIP)
        return firing->address;
    if (!firing->registers)
        return 0;
    if (number == REGISTER_RSP)
        return registers_sp(firing->registers);
    return ((const uint64_t *)firing->registers)[number];
}

static uint64_t operand_value(struct machine *machine, const struct script_operand *operand)
{
    uint64_t value = operand->displacement;
    unsigned size = operand->size < 0 ? -operand->size : operand->size, unused = 64 - 8 * size;

    if (operand->base != REGISTER_NONE)
        value += machine_register(machine, operand->base) >> operand->shift;
    if (operand->index != REGISTER_NONE)
        value += machine_register(machine, operand->index) * operand->scale;
    if (operand->in_memory && operand->base == REGISTER_RSP)
        memcpy(&value, (const void *)value, size);
    else if (operand->in_memory)
        machine_read(machine, &value, value, size);
    value <<= unused;
    return operand->size < 0 ? (uint64_t)((int64_t)value >> unused) : value >> unused;
}

uint64_t machine_argument(struct machine *machine, unsigned index)
{
    const struct firing *firing = machine->firing;
    const struct script_site *site = firing->site;
    uint64_t value = 0;

    if (index < firing->argument_count)
        return firing->arguments[index];
    if (index < site->operand_count) {
        const struct script_operand *operands =
            (const void *)&site->enablings[site->enabling_count];
        return operand_value(machine, &operands[index]);
    }
    /* The return address comes first. */
    if (firing->place == AT_ENTRY && firing->registers)
        machine_read(machine, &value,
                     registers_sp(firing->registers) + 8 * (1 + index - REGISTER_ARGUMENTS), 8);
    return value;
}

struct frames {
    uint32_t *functions;
    uint64_t *return_addresses;
    unsigned count;
};

static struct frames read_frames(struct machine *machine, unsigned limit)
{
    struct frames frames = {machine_allocate(machine, limit * sizeof(uint32_t)),
                            machine_allocate(machine, limit * sizeof(uint64_t)), 0};
    if (!machine->fault)
        frames.count = observer_stack(frames.functions, frames.return_addresses, limit);
    return frames;
}

uint64_t machine_stack(struct machine *machine, uint64_t limit)
{
    struct frames frames = read_frames(machine, limit);
    size_t size = sizeof(struct script_place) + frames.count * sizeof(struct script_frame);
    uint64_t *stack = machine_allocate(machine, sizeof(uint64_t) + size);
    if (!stack)
        return 0;
    stack[0] = size;
    struct script_place place = {machine->firing->pid, limit, machine->firing->address};
    memcpy(stack + 1, &place, sizeof place);
    struct script_frame *to = (struct script_frame *)(stack + 3);
    for (unsigned i = 0; i < frames.count; i++)
        to[i] = (struct script_frame){frames.functions[i], frames.return_addresses[i]};
    return machine_address(machine, stack);
}

static uint64_t stack_depth(struct machine *machine)
{
    uint64_t mark = machine->scratch_next;
    unsigned depth = read_frames(machine, SCRIPT_FRAME_LIMIT).count;
    machine->scratch_next = mark;
    return depth;
}

static uint64_t caller(struct machine *machine)
{
    const struct firing *firing = machine->firing;
    if (firing->place != AT_OTHER && firing->registers)
        return registers_return_address(firing->registers);
    struct frames frames = read_frames(machine, 1);
    return frames.count ? frames.return_addresses[0] : 0;
}

static uint64_t working_directory(struct machine *machine)
{
    char *path = machine_allocate(machine, PATH_MAX);
    if (path && system_call(SYS_getcwd, path, PATH_MAX) < 0)
        *path = '\0';
    return path ? machine_address(machine, path) : 0;
}

static uint64_t timestamp(struct machine *machine)
{
    if (!machine->timestamp)
        machine->timestamp = observer_timestamp();
    return machine->timestamp;
}

uint64_t machine_builtin(struct machine *machine, enum script_builtin builtin)
{
    const struct firing *firing = machine->firing;
    const struct script_state *state = machine_state(machine);
    const struct script_identity *identity =
        machine->in_command ? &state->command : &state->program;

    switch (builtin) {
    case BUILTIN_TIMESTAMP:
        return timestamp(machine);
    case BUILTIN_VTIMESTAMP:
        if (!machine->cpu_time)
            machine->cpu_time = observer_cpu_time();
        return machine->cpu_time;
    case BUILTIN_WALLTIMESTAMP:
        return timestamp(machine) + state->wall_offset_ns;
    case BUILTIN_PID:
        return firing->pid;
    case BUILTIN_TID:
        return firing->tid;
    case BUILTIN_PPID:
        return system_call(SYS_getppid);
    case BUILTIN_PGID:
        return system_call(SYS_getpgid);
    case BUILTIN_SID:
        return system_call(SYS_getsid);
    case BUILTIN_UID:
        return system_call(SYS_getuid);
    case BUILTIN_GID:
        return system_call(SYS_getgid);
    case BUILTIN_EUID:
        return system_call(SYS_geteuid);
    case BUILTIN_EGID:
        return system_call(SYS_getegid);
    case BUILTIN_CPU:
        return machine_cpu();
    case BUILTIN_TARGET:
        return state->target;
    case BUILTIN_ID:
        return firing->site->id;
    case BUILTIN_EPID:
        return firing->site->first_epid + machine->enabling;
    case BUILTIN_PROBEPROV:
    case BUILTIN_PROBEMOD:
    case BUILTIN_PROBEFUNC:
    case BUILTIN_PROBENAME:
        return SCRIPT_ADDRESS_TAG + firing->site->names[builtin - BUILTIN_PROBEPROV];
    case BUILTIN_EXECNAME:
        return machine_address(machine, identity->name);
    case BUILTIN_EXECARGS:
        return machine_address(machine, identity->arguments);
    case BUILTIN_CWD:
        return working_directory(machine);
    case BUILTIN_UCALLER:
        return caller(machine);
    case BUILTIN_USTACKDEPTH:
        return stack_depth(machine);
    case BUILTIN_ZEROS:
        return SCRIPT_ADDRESS_TAG + machine->program->zeros;
    case BUILTIN_NEXT_EPOCH:
        return machine->in_command && machine->epoch < UINT16_MAX ? machine->epoch++ : UINT16_MAX;
    }
    return 0;
}
