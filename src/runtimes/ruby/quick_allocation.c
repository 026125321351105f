/* The heap's structure is private to gc.c. It is recognised, among those that the virtual machine
 * points to, by the set of hooked events that follows its flags. */
#include "runtimes/ruby/quick_allocation.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtimes/ruby/api.h"

enum {
    MAX_MACHINE_WORDS = 256,
    HEAP_HAS_HOOK = 1 << 8
};

/* How rb_objspace_t begins in 3.1 and 3.2. */
struct heap {
    size_t unused[2];
    uint32_t flags, hooked_events;
};

static bool read_safely(const void *address, void *copy, size_t size)
{
    return process_vm_readv(getpid(), &(struct iovec){copy, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

void ruby_quick_allocation_restore(uint32_t events)
{
    if (ruby_is_at_least(3, 3) || !events || events & (ON_NEW_OBJECT | ON_FREE_OBJECT))
        return;
    int error = errno;
    struct heap *const *words = ruby_thread_of(rb.thread_current())->pointers[0];
    for (size_t i = 0; i < MAX_MACHINE_WORDS; i++) {
        struct heap copy;
        if (words[i] && read_safely(words[i], &copy, sizeof copy) && copy.hooked_events == events &&
            copy.flags & HEAP_HAS_HOOK) {
            words[i]->flags &= ~HEAP_HAS_HOOK;
            break;
        }
    }
    errno = error;
}
