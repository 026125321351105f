/*
 * Every access that a script makes through a pointer. It may read the observer memory and the
 * program, and write only its own variables and scratch memory. The kernel reads the program's
 * memory for it, so a bad address is an error code and not a signal.
 */
#include <string.h>
#include <sys/uio.h>

#include "agent/system_call.h"
#include "arch/guest.h"
#include "d/vm/vm.h"
#include "segment/pages.h"

enum {
    SHORT_COPY_LIMIT = 256
};

static bool within(uint64_t offset, uint64_t size, uint64_t start, uint64_t length)
{
    return offset - start <= length && size <= length - (offset - start);
}

static bool in_observer_memory(const struct vm *vm, uint64_t address, uint64_t size)
{
    return within(address, size, SCRIPT_ADDRESS_TAG, vm->program->observer_memory_size);
}

void *vm_allocate(struct vm *vm, uint64_t size)
{
    uint64_t offset = vm->scratch_next;
    if (size > vm->program->scratch_end - offset) {
        vm_fault(vm, FAULT_NO_SCRATCH, 0);
        return NULL;
    }
    vm->scratch_next += (size + 7) & ~7ull;
    return (uint8_t *)vm->workspace + offset;
}

/* Whether this is a string argument of a runtime's probe, which is known to be readable. */
static bool is_string_argument(const struct vm *vm, uint64_t address)
{
    const struct firing *firing = vm->firing;
    for (unsigned i = 0; firing->signature && i < firing->argument_count; i++)
        if (firing->arguments[i] == address && firing->signature[i] == 's')
            return address != 0;
    return false;
}

/* Reads whole aligned words, which never reach into another page. */
static size_t length_up_to(const char *text, size_t limit)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t skipped = (uintptr_t)text % sizeof(uint64_t);
    uint64_t word, before = (UINT64_C(1) << 8 * skipped) - 1;

    for (size_t at = 0; at < skipped + limit; at += sizeof word, before = 0) {
        __builtin_memcpy(&word, text - skipped + at, sizeof word);
        word |= before;
        uint64_t zeros = (word - ones) & ~word & ones << 7;
        if (zeros) {
            size_t length = at + __builtin_ctzll(zeros) / 8 - skipped;
            return length < limit ? length : limit;
        }
    }
    return limit;
}

/* Most copies are of a few words, for which memmove's string instruction is slow to start. */
void vm_copy(void *to, const void *from, size_t size)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    if (size > SHORT_COPY_LIMIT || (uintptr_t)target - (uintptr_t)source < size) {
        memmove(to, from, size);
    } else if (size < sizeof(uint64_t)) {
        for (size_t i = 0; i < size; i++)
            ((volatile uint8_t *)target)[i] = source[i];
    } else {
        uint64_t word, last;
        __builtin_memcpy(&last, source + size - sizeof last, sizeof last);
        for (size_t i = 0; i + sizeof word < size; i += sizeof word) {
            __builtin_memcpy(&word, source + i, sizeof word);
            __builtin_memcpy(target + i, &word, sizeof word);
        }
        __builtin_memcpy(target + size - sizeof last, &last, sizeof last);
    }
}

static bool transfer(struct vm *vm, long call, const void *local, uint64_t address, uint64_t size)
{
    struct iovec here = {(void *)local, size}, there = {(void *)address, size};
    /* The thread's id is used, because the process's id fails once its first thread has ended. */
    long process = vm->in_command ? vm_state(vm)->target : vm->firing->tid;
    long done = size ? system_call(call, process, &here, 1, &there, 1, 0) : 0;
    if (done != (long)size)
        vm_fault(vm, FAULT_BAD_ADDRESS, address + (done > 0 ? done : 0));
    return done == (long)size;
}

bool vm_read(struct vm *vm, void *to, uint64_t address, uint64_t size)
{
    if (in_observer_memory(vm, address, size))
        vm_copy(to, vm->observer_memory + (address - SCRIPT_ADDRESS_TAG), size);
    else if (is_string_argument(vm, address) &&
             size <= length_up_to((const char *)address, size) + 1)
        vm_copy(to, (const void *)address, size);
    else
        return transfer(vm, SYS_process_vm_readv, to, address, size);
    return true;
}

bool vm_write_program(struct vm *vm, uint64_t address, const void *from, uint64_t size)
{
    return transfer(vm, SYS_process_vm_writev, from, address, size);
}

void *vm_writable(struct vm *vm, uint64_t address, uint64_t size, bool proved)
{
    const struct script_program *program = vm->program;
    uint64_t own = vm_address(vm, vm->workspace->variables);
    uint64_t own_end = vm_address(vm, vm->workspace) + vm->scratch_next;

    if (proved ? in_observer_memory(vm, address, size)
               : within(address, size, own, own_end - own) ||
                     within(address, size, SCRIPT_ADDRESS_TAG + program->globals,
                            program->globals_size))
        return vm->observer_memory + (address - SCRIPT_ADDRESS_TAG);
    vm_fault(vm, FAULT_BAD_ADDRESS, address);
    return NULL;
}

/* A page at a time, because the string may end just before one that is not mapped. */
static struct text fetch_text(struct vm *vm, uint64_t address, size_t limit)
{
    uint64_t mark = vm->scratch_next;
    char *copy = vm_allocate(vm, limit + 1);
    size_t length = 0;

    while (copy && length < limit) {
        size_t part = PAGE_BYTES - (address + length) % PAGE_BYTES;
        part = part < limit - length ? part : limit - length;
        if (!transfer(vm, SYS_process_vm_readv, copy + length, address + length, part))
            break;
        size_t found = length_up_to(copy + length, part);
        length += found;
        if (found < part)
            break;
    }
    if (vm->fault)
        return (struct text){"", 0};
    vm->scratch_next = mark + ((length + 8) & ~7ull);
    return (struct text){copy, length};
}

struct text vm_text_up_to(struct vm *vm, uint64_t address, size_t limit)
{
    const char *bytes;
    if (in_observer_memory(vm, address, limit))
        bytes = (const char *)vm->observer_memory + (address - SCRIPT_ADDRESS_TAG);
    else if (is_string_argument(vm, address))
        bytes = (const char *)address;
    else
        return fetch_text(vm, address, limit);
    return (struct text){bytes, length_up_to(bytes, limit)};
}

uint64_t vm_string(struct vm *vm, struct text text)
{
    char *copy = vm_allocate(vm, text.length + 1);
    if (!copy)
        return 0;
    vm_copy(copy, text.bytes, text.length);
    copy[text.length] = '\0';
    return vm_address(vm, copy);
}

uint64_t vm_join(struct vm *vm, struct text first, struct text second)
{
    size_t limit = vm->program->string_size - 1;
    size_t head = first.length < limit ? first.length : limit;
    size_t tail = second.length < limit - head ? second.length : limit - head;
    char *joined = vm_allocate(vm, head + tail + 1);
    if (!joined)
        return 0;
    vm_copy(joined, first.bytes, head);
    vm_copy(joined + head, second.bytes, tail);
    joined[head + tail] = '\0';
    return vm_address(vm, joined);
}

size_t vm_encode(struct vm *vm, uint64_t *to, size_t room, uint64_t value, unsigned encoding,
                 size_t size)
{
    struct text text = {NULL, 0};
    uint64_t length = size;

    if (vm_is_own_encoding(vm, value, encoding)) {
        if (room)
            *to = value;
        return 1;
    }
    if (encoding == ENCODE_STRING || encoding == ENCODE_STRING_OR_ADDRESS) {
        text = vm_text_up_to(vm, value, size);
        length = text.length;
    } else if (encoding == ENCODE_COUNTED) {
        vm_read(vm, &length, value, sizeof length);
        length = (uint32_t)length;
        value += sizeof length;
    }
    size_t words = 1 + (length + 7) / 8;
    if (words > room)
        return words;
    to[words - 1] = 0;
    to[0] = length;
    if (text.bytes)
        vm_copy(to + 1, text.bytes, length);
    else
        vm_read(vm, to + 1, value, length);
    return words;
}
