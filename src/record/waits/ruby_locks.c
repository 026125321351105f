/* A Mutex begins with the fiber that owns it, or from Ruby 4.0 has the thread next. A Monitor has a
 * Mutex inside. The structures are those of vm_core.h, thread_sync.c and monitor.c. */
#include "record/waits/lock_keys.h"

#include <string.h>

#include "process/peek.h"

enum {
    CONTEXT_FRAME = 16,
    CONTEXT_FIBER = 40,
    CONTEXT_THREAD = 48,
    FRAME_SELF = 24,
    MONITOR_MUTEX = 16,
    TYPE_MASK = 0x1f,
    TYPE_DATA = 0x0c,
    /* In the word after the type, or from 4.0 in the type's own: the data follows in the object. */
    EMBEDDED = 2,
    EMBEDDED_IN_TYPE = 1,
    DATA_OFFSET = 32
};

/* The address of an object's C structure, if the object's data type has this name; or 0. */
static uint64_t data_of(pid_t tid, unsigned version, uint64_t object, const char *type_name)
{
    uint64_t words[5];
    char name[sizeof "monitor"];
    if (!peek(tid, object, words, sizeof words) || (words[0] & TYPE_MASK) != TYPE_DATA)
        return 0;
    uint64_t type = version < 400 ? words[2] : words[3] & ~(uint64_t)(EMBEDDED | EMBEDDED_IN_TYPE);
    bool is_embedded = words[3] & (version < 400 ? EMBEDDED : EMBEDDED_IN_TYPE);
    if (!peek(tid, peek_word(tid, type), name, strlen(type_name) + 1) ||
        memcmp(name, type_name, strlen(type_name) + 1) != 0)
        return 0;
    return is_embedded ? object + DATA_OFFSET : words[4];
}

struct lock_keys lock_keys_of_ruby(pid_t tid, const struct interpreter_frames *frames)
{
    unsigned version = frames->version;
    uint64_t context = peek_word(tid, frames->root);
    uint64_t self = peek_word(tid, peek_word(tid, context + CONTEXT_FRAME) + FRAME_SELF);
    uint64_t monitor = data_of(tid, version, self, "monitor");
    uint64_t mutex =
        data_of(tid, version, monitor ? peek_word(tid, monitor + MONITOR_MUTEX) : self, "mutex");
    uint64_t owner = mutex ? peek_word(tid, mutex + (version < 400 ? 0 : sizeof owner)) : 0;
    return (struct lock_keys){
        {owner}, {peek_word(tid, context + (version < 400 ? CONTEXT_FIBER : CONTEXT_THREAD))}, 1};
}
