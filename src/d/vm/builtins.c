/* What a script can learn about the firing: built-in variables, arguments, registers, the stack. */
#include <linux/limits.h>
#include <string.h>
#include <sys/uio.h>

#include "agent/observer.h"
#include "agent/system_call.h"
#include "arch/guest.h"
#include "d/vm/vm.h"

enum {
    NEAR_STACK_BYTES = 256,
    LOCK_INNER_FRAMES = 8
};

unsigned vm_cpu(void)
{
    unsigned cpu = 0;
    system_call(SYS_getcpu, &cpu);
    return cpu;
}

uint64_t vm_register(struct vm *vm, uint64_t number)
{
    const struct firing *firing = vm->firing;
    uint64_t value;
    if (!d_register_read(firing->registers, firing->address, number, &value))
        return vm_fault(vm, FAULT_ILLEGAL_OPERATION, 0);
    return value;
}

static uint64_t operand_value(struct vm *vm, const struct d_operand *operand)
{
    uint64_t value = operand->displacement;
    unsigned size = operand->size < 0 ? -operand->size : operand->size, unused = 64 - 8 * size;

    if (!size)
        return vm_fault(vm, FAULT_NO_ARGUMENT, 0);
    if (operand->base != D_NO_REGISTER)
        value += vm_register(vm, operand->base) >> operand->shift;
    if (operand->index != D_NO_REGISTER)
        value += vm_register(vm, operand->index) * operand->scale;
    /* The top of the stack is always mapped, so it needs no system call. */
    if (operand->in_memory && d_register_is_stack_pointer(operand->base) &&
        operand->index == D_NO_REGISTER && (uint64_t)operand->displacement < NEAR_STACK_BYTES)
        memcpy(&value, (const void *)value, size);
    else if (operand->in_memory)
        vm_read(vm, &value, value, size);
    value <<= unused;
    return operand->size < 0 ? (uint64_t)((int64_t)value >> unused) : value >> unused;
}

/* On a function's entry and return, argN is a raw word. Only a typed args[N] uses the operands. */
uint64_t vm_argument(struct vm *vm, unsigned index, bool is_declared)
{
    const struct firing *firing = vm->firing;
    const struct script_site *site = firing->site;
    uint64_t value = 0;

    if (index < site->operand_count && (is_declared || firing->place == FIRED_AT_OTHER)) {
        const struct d_operand *operands = (const void *)&site->enablings[site->enabling_count];
        return operand_value(vm, &operands[index]);
    }
    if (index < firing->argument_count)
        return firing->arguments[index];
    if (firing->place != FIRED_AT_ENTRY || !firing->registers)
        return 0;
    if (index < REGISTERS_ARGUMENT_COUNT)
        return *registers_argument(firing->registers, index);
    vm_read(vm, &value, d_stack_argument_address(firing->registers, index), sizeof value);
    return value;
}

struct frames {
    uint32_t *functions;
    uint64_t *return_addresses;
    unsigned count;
};

/* A lock's probes belong to its locking function, even if they fire deeper in the C library. */
static struct frames read_frames(struct vm *vm, unsigned limit)
{
    unsigned room = limit + LOCK_INNER_FRAMES, skipped = 0;
    struct frames frames = {vm_allocate(vm, room * sizeof(uint32_t)),
                            vm_allocate(vm, room * sizeof(uint64_t)), 0};
    if (vm->fault)
        return frames;
    unsigned count = observer_stack(frames.functions, frames.return_addresses, room);
    for (unsigned i = 0; vm->firing->place == FIRED_IN_LOCK && i < count && i < LOCK_INNER_FRAMES;
         i++)
        skipped = frames.functions[i] == vm->thread->open_lock.serial ? i : skipped;
    count -= skipped;
    return (struct frames){frames.functions + skipped, frames.return_addresses + skipped,
                           count < limit ? count : limit};
}

/* The kernel copies as far as the first page that is not mapped. */
static uint64_t copy_stack(struct vm *vm, uint64_t limit)
{
    const struct firing *firing = vm->firing;
    uint32_t most = vm_state(vm)->stack_copy_bytes;
    struct {
        uint64_t size;
        struct script_code_address place;
        struct dwarf_registers registers;
    } *head = vm_allocate(vm, sizeof *head + most);
    if (!head)
        return 0;
    struct iovec here = {head + 1, most}, there = {(void *)firing->interrupted->sp, here.iov_len};
    long copied = system_call(SYS_process_vm_readv, firing->tid, &here, 1, &there, 1, 0);
    head->size = sizeof *head - sizeof head->size + (copied > 0 ? copied : 0);
    head->place = (struct script_code_address){firing->pid, limit, true, firing->address};
    head->registers = *firing->interrupted;
    return vm_address(vm, head);
}

uint64_t vm_stack(struct vm *vm, uint64_t limit)
{
    if (vm->firing->interrupted && vm_state(vm)->stack_copy_bytes)
        return copy_stack(vm, limit);
    struct frames frames = read_frames(vm, limit);
    size_t size = sizeof(struct script_code_address) + frames.count * sizeof(struct script_frame);
    uint64_t *stack = vm_allocate(vm, sizeof(uint64_t) + size);
    if (!stack)
        return 0;
    stack[0] = size;
    struct script_code_address place = {vm->firing->pid, limit, false, vm->firing->address};
    memcpy(stack + 1, &place, sizeof place);
    struct script_frame *to = (struct script_frame *)(stack + 3);
    for (unsigned i = 0; i < frames.count; i++)
        to[i] = (struct script_frame){frames.functions[i], frames.return_addresses[i]};
    return vm_address(vm, stack);
}

static uint64_t stack_depth(struct vm *vm)
{
    uint64_t mark = vm->scratch_next;
    unsigned depth = read_frames(vm, SCRIPT_FRAME_LIMIT).count;
    vm->scratch_next = mark;
    return depth;
}

static uint64_t caller(struct vm *vm)
{
    const struct firing *firing = vm->firing;
    if ((firing->place == FIRED_AT_ENTRY || firing->place == FIRED_AT_RETURN) && firing->registers)
        return registers_return_address(firing->registers);
    struct frames frames = read_frames(vm, 1);
    return frames.count ? frames.return_addresses[0] : 0;
}

static uint64_t working_directory(struct vm *vm)
{
    char *path = vm_allocate(vm, PATH_MAX);
    if (path && system_call(SYS_getcwd, path, PATH_MAX) < 0)
        *path = '\0';
    return path ? vm_address(vm, path) : 0;
}

/* Of a process that has died, only the name is still known. */
static bool is_for_dead_process(const struct vm *vm)
{
    return vm->firing->place == FIRED_BY_PROXY && vm->thread->has_died;
}

uint64_t vm_builtin(struct vm *vm, enum script_builtin builtin)
{
    const struct firing *firing = vm->firing;
    const struct script_state *state = vm_state(vm);
    const struct script_identity *identity =
        vm->in_command && firing->place != FIRED_BY_PROXY ? &state->command : &state->program;

    switch (builtin) {
    case BUILTIN_TIMESTAMP:
        return vm_timestamp(vm);
    case BUILTIN_VTIMESTAMP:
        if (!vm->cpu_time)
            vm->cpu_time = observer_cpu_time();
        return vm->cpu_time;
    case BUILTIN_WALLTIMESTAMP:
        return vm_timestamp(vm) + state->wall_offset_ns;
    case BUILTIN_PID:
        return firing->pid;
    case BUILTIN_TID:
        return firing->tid;
    case BUILTIN_PPID:
        return firing->place == FIRED_BY_PROXY ? vm->thread->parent_pid : system_call(SYS_getppid);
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
        return vm_cpu();
    case BUILTIN_ERRNO:
        return vm->thread->error;
    case BUILTIN_TARGET:
        return state->target;
    case BUILTIN_ID:
        return firing->site->id;
    case BUILTIN_EPID:
        return firing->site->first_epid + vm->enabling;
    case BUILTIN_PROBEPROV:
    case BUILTIN_PROBEMOD:
    case BUILTIN_PROBEFUNC:
    case BUILTIN_PROBENAME:
        return SCRIPT_ADDRESS_TAG + firing->site->names[builtin - BUILTIN_PROBEPROV];
    case BUILTIN_EXECNAME:
        return vm_address(vm, is_for_dead_process(vm) ? vm->thread->name : identity->name);
    case BUILTIN_EXECARGS:
        return vm_address(vm, is_for_dead_process(vm) ? vm->thread->name : identity->arguments);
    case BUILTIN_CWD:
        return working_directory(vm);
    case BUILTIN_UCALLER:
        return caller(vm);
    case BUILTIN_USTACKDEPTH:
        return stack_depth(vm);
    case BUILTIN_ZEROS:
        return SCRIPT_ADDRESS_TAG + vm->program->zeros;
    case BUILTIN_NEXT_EPOCH:
        return vm->in_command && vm->epoch < UINT16_MAX ? vm->epoch++ : UINT16_MAX;
    }
    return 0;
}
