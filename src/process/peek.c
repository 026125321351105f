#include "process/peek.h"

#include <glib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

size_t peek_some(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    ssize_t count = process_vm_readv(tid, &(struct iovec){bytes, size}, 1,
                                     &(struct iovec){(void *)address, size}, 1, 0);
    return count > 0 ? (size_t)count : 0;
}

bool peek(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    return peek_some(tid, address, bytes, size) == size;
}

bool poke(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    return process_vm_writev(tid, &(struct iovec){(void *)bytes, size}, 1,
                             &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

bool poke_code(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(long)) {
        long word = ptrace(PTRACE_PEEKTEXT, tid, address + at, 0);
        memcpy(&word, (const char *)bytes + at, MIN(sizeof word, size - at));
        if (ptrace(PTRACE_POKETEXT, tid, address + at, word) < 0)
            return false;
    }
    return true;
}

uint64_t peek_word(pid_t tid, uint64_t address)
{
    uint64_t word;
    return peek(tid, address, &word, sizeof word) ? word : 0;
}
