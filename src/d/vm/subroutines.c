/* Subroutines, and the actions that take effect in the probe. Those on strings are in strings.c. */
#include <signal.h>
#include <string.h>

#include "agent/observer.h"
#include "agent/system_call.h"
#include "arch/guest.h"
#include "d/vm/vm.h"

enum {
    SPECULATION_FREE,
    SPECULATION_ACTIVE,
    SPECULATION_ENDING /* plus the id of the thread that is ending it */
};
enum {
    CHILL_LIMIT_NS = 500 * 1000 * 1000
};

static uint64_t allocate_zeros(struct vm *vm, uint64_t size)
{
    void *memory = vm_allocate(vm, size);
    return memory ? vm_address(vm, memset(memory, 0, size)) : 0;
}

/* A NUL follows the copy, so that stringof() ends there. */
static uint64_t copy_in(struct vm *vm, uint64_t address, uint64_t size)
{
    char *copy = vm_allocate(vm, size < UINT64_MAX ? size + 1 : size);
    if (!copy || !vm_read(vm, copy, address, size))
        return 0;
    copy[size] = '\0';
    return vm_address(vm, copy);
}

static uint64_t copy_in_string(struct vm *vm, uint64_t address, uint64_t limit)
{
    uint64_t longest = vm->program->string_size - 1;
    struct text text = vm_text_up_to(vm, address, limit < longest ? limit : longest);
    return vm_string(vm, text);
}

static void copy_bytes(struct vm *vm, uint64_t from, uint64_t to, uint64_t size)
{
    void *destination = vm_writable(vm, to, size, false);
    if (destination)
        vm_read(vm, destination, from, size);
}

static void copy_out(struct vm *vm, uint64_t from, uint64_t to, uint64_t size)
{
    void *copy = vm_allocate(vm, size);
    if (copy && vm_read(vm, copy, from, size))
        vm_write_program(vm, to, copy, size);
}

static void copy_out_string(struct vm *vm, uint64_t from, uint64_t to, uint64_t limit)
{
    struct text text = vm_text(vm, from);
    uint64_t terminated = vm_string(vm, text);
    if (!vm->fault)
        copy_out(vm, terminated, to, text.length < limit ? text.length + 1 : limit);
}

static void chill(struct vm *vm, uint64_t duration)
{
    if (duration > CHILL_LIMIT_NS) {
        vm_fault(vm, FAULT_ILLEGAL_OPERATION, 0);
        return;
    }
    for (uint64_t start = observer_timestamp(); observer_timestamp() - start < duration;)
        continue;
    vm->timestamp = 0;
}

static void raise_signal(struct vm *vm, uint64_t signal)
{
    if (signal >= NSIG)
        vm_fault(vm, FAULT_ILLEGAL_OPERATION, 0);
    else
        vm->signal = signal;
}

static uint64_t random_number(struct vm *vm)
{
    uint64_t *state = &vm->workspace->random;
    *state = (*state ? *state : observer_timestamp()) * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

static uint64_t begin_speculation(struct vm *vm)
{
    struct script_state *state = vm_state(vm);
    for (uint32_t id = 1; id <= vm->program->speculation_count; id++) {
        uint32_t expected = SPECULATION_FREE;
        if (__atomic_compare_exchange_n(&state->speculations[id], &expected, SPECULATION_ACTIVE,
                                        false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
            return id;
    }
    vm_drop(state, DROP_SPECULATION);
    return 0;
}

static bool is_speculation(struct vm *vm, uint64_t id)
{
    if (id > vm->program->speculation_count)
        return vm_fault(vm, FAULT_ILLEGAL_OPERATION, 0);
    return id && vm_state(vm)->speculations[id] == SPECULATION_ACTIVE;
}

static void speculate(struct vm *vm, uint64_t id)
{
    if (is_speculation(vm, id))
        vm->speculation = id;
    else
        vm_fault(vm, FAULT_ABANDONED, 0);
}

static uint32_t ending_mark(const struct vm *vm)
{
    return SPECULATION_ENDING + vm->firing->tid;
}

static uint64_t end_speculation(struct vm *vm, uint64_t id)
{
    if (!is_speculation(vm, id))
        return 0;
    vm_state(vm)->speculations[id] = ending_mark(vm);
    vm->ends_speculation = true;
    return id;
}

void vm_release_speculations(struct vm *vm)
{
    uint32_t *speculations = vm_state(vm)->speculations;
    for (uint32_t id = 1; id <= vm->program->speculation_count; id++)
        if (speculations[id] == ending_mark(vm))
            __atomic_store_n(&speculations[id], SPECULATION_FREE, __ATOMIC_RELEASE);
    vm->ends_speculation = false;
}

static uint64_t symbol(struct vm *vm, uint64_t address)
{
    struct script_code_address place = {vm->in_command ? vm_state(vm)->target : vm->firing->pid, 0,
                                        false, address};
    uint64_t *value = vm_allocate(vm, sizeof *value + sizeof place);
    if (!value)
        return 0;
    value[0] = sizeof place;
    memcpy(value + 1, &place, sizeof place);
    return vm_address(vm, value);
}

uint64_t vm_call(struct vm *vm, enum script_subroutine subroutine, const uint64_t *arguments,
                 unsigned count)
{
    switch (subroutine) {
    case CALL_ALLOCA:
        return allocate_zeros(vm, arguments[0]);
    case CALL_BCOPY:
        copy_bytes(vm, arguments[0], arguments[1], arguments[2]);
        return 0;
    case CALL_CHILL:
        chill(vm, arguments[0]);
        return 0;
    case CALL_COPYIN:
        return copy_in(vm, arguments[0], arguments[1]);
    case CALL_COPYINSTR:
        return copy_in_string(vm, arguments[0], count > 1 ? arguments[1] : UINT64_MAX);
    case CALL_COPYINTO:
        copy_bytes(vm, arguments[0], arguments[2], arguments[1]);
        return 0;
    case CALL_COPYOUT:
        copy_out(vm, arguments[0], arguments[1], arguments[2]);
        return 0;
    case CALL_COPYOUTSTR:
        copy_out_string(vm, arguments[0], arguments[1], arguments[2]);
        return 0;
    case CALL_END_SPECULATION:
        return end_speculation(vm, arguments[0]);
    case CALL_EXIT:
        vm_state(vm)->exit_status = arguments[0];
        vm->exited = true;
        return 0;
    case CALL_FILE_FLAGS:
    case CALL_FILE_MOUNT:
    case CALL_FILE_OFFSET:
    case CALL_FILE_PATH:
    case CALL_FILE_SYSTEM:
        return vm_describe_file(vm, subroutine, arguments[0]);
    case CALL_PROCESS_NUMBER:
        return vm_process_number(vm, arguments[0], vm_text(vm, arguments[1]), arguments[2]);
    case CALL_PROCESS_WORDS:
        return vm_process_words(vm, arguments[0], arguments[1]);
    case CALL_PROGENYOF:
        return vm_is_progeny(vm, arguments[0]);
    case CALL_RAISE:
        raise_signal(vm, arguments[0]);
        return 0;
    case CALL_RAND:
        return random_number(vm);
    case CALL_SPECULATE:
        speculate(vm, arguments[0]);
        return 0;
    case CALL_SPECULATION:
        return begin_speculation(vm);
    case CALL_STACK:
        return vm_stack(vm, arguments[0]);
    case CALL_STOP:
        raise_signal(vm, SIGSTOP);
        return 0;
    case CALL_SWAP16:
        return __builtin_bswap16(arguments[0]);
    case CALL_SWAP32:
        return __builtin_bswap32(arguments[0]);
    case CALL_SWAP64:
        return __builtin_bswap64(arguments[0]);
    case CALL_SYMBOL:
        return symbol(vm, arguments[0]);
    case CALL_UREGS:
        return vm_register(vm, arguments[0]);
    default:
        return vm_call_on_strings(vm, subroutine, arguments, count);
    }
}
