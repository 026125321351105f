#include "record/waits/watch.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process/peek.h"
#include "process/procfs.h"
#include "record/state/thread_reports.h"
#include "record/waits/glibc_locks.h"
#include "record/waits/label_text.h"
#include "sample/sampler.h"

enum {
    FIRST_LOOK_NS = 5000000,
    /* A lock may pass from one owner to the next while a thread waits for it. */
    LONGEST_GAP_NS = 500000000,
    /* From here on a wait may be a deadlock, and is worth a millisecond of reading frames. */
    SUSPECT_NS = 200000000
};

/* The thread is running, so what is read may be stale: that is no sign of damage. */
static struct segment_reader lenient_reader(const struct thread_record *thread)
{
    return thread->process->exec->reader;
}

bool watch_read_open_wait(const struct thread_record *thread, struct open_wait *open)
{
    struct segment_reader reader = lenient_reader(thread);
    const struct thread *shared = thread->shared;
    if (!segment_load(shared->waits.open.kind) || shared->state != THREAD_RUNNING)
        return false;
    const struct frame *top = segment_follow(&reader, shared->top);
    *open = shared->waits.open;
    return top && thread_is_in_open_wait(shared, top) && open->kind &&
           open->kind == wait_kind_of(open->syscall);
}

static bool name_socket(const struct process_record *process, int descriptor,
                        struct watched_wait *watched)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    int copy = (int)syscall(SYS_pidfd_getfd, process->pidfd, descriptor, 0);
    if (copy < 0)
        return false;
    bool named = getpeername(copy, (void *)&address, &size) == 0 && size > sizeof address.ss_family;
    watched->label_type = named ? LABEL_PEER : LABEL_LOCAL;
    size = named ? size : sizeof address;
    named = named || getsockname(copy, (void *)&address, &size) == 0;
    close(copy);
    watched->text = named ? label_text(watched->label_type, &address, size) : NULL;
    return named;
}

static void name_descriptor(const struct thread_record *thread, int descriptor,
                            struct watched_wait *watched)
{
    g_autofree char *name = g_strdup_printf("fd/%d", descriptor);
    g_autofree char *path = procfs_link(thread->shared->tid, name);
    if (path && g_str_has_prefix(path, "socket:")) {
        name_socket(thread->process, descriptor, watched);
    } else if (path) {
        watched->label_type = LABEL_PATH;
        watched->text = label_text(LABEL_PATH, path, strlen(path));
    }
}

static const struct thread_record *find_thread(const struct exec_state *exec, pid_t tid)
{
    for (guint i = 0; tid > 0 && i < exec->threads->len; i++) {
        const struct thread_record *thread = exec->threads->pdata[i];
        if (thread->shared->tid == tid && thread->shared->state == THREAD_RUNNING)
            return thread;
    }
    return NULL;
}

static void note_owner(const struct thread_record *owner, struct watched_wait *watched)
{
    struct segment_reader reader = lenient_reader(owner);
    watched->owner = owner->shared->tid;
    if (!watch_read_open_wait(owner, &watched->owner_wait))
        watched->owner_wait.kind = WAIT_NONE;
    for (const struct node *node =
             segment_at(&reader, (void *)sampler_top_node(owner->samples), sizeof *node);
         node && node->parent && watched->owner_depth < FOUND_HOLDER_DEPTH;
         node = segment_at_offset(&reader, node->parent, sizeof *node))
        watched->owner_stack[watched->owner_depth++] = node->function;
}

/* A blocked thread's frames do not change, so they are read once. After an attach, the adapter may
 * be late in telling where they are. */
static void read_keys(const struct thread_record *thread, const struct open_wait *open)
{
    struct watched_wait *watched = thread->watched_wait;
    struct interpreter_frames frames = thread_reports_frames(thread);
    if (frames.root && frames.kind == INTERPRETER_RUBY)
        watched->keys = lock_keys_of_ruby(thread->shared->tid, &frames);
    else if (frames.root && frames.kind == INTERPRETER_PYTHON && wait_is_endless(open))
        watched->keys = lock_keys_of_python(thread->shared->tid, &frames, open->arguments[0]);
    watched->has_keys = frames.root;
}

/* What has been seen of the wait that a thread is in now, or NULL. */
static const struct watched_wait *current_wait(const struct thread_record *thread)
{
    const struct open_wait *open = &thread->shared->waits.open;
    const struct watched_wait *watched = thread->watched_wait;
    return watched && open->kind && open->start_ns == watched->start_ns ? watched : NULL;
}

/* A thread that waits on a condition has given up its lock, though its frames still say that it
 * holds it. So one that waits for a lock itself is believed first. */
static const struct thread_record *find_holder(const struct thread_record *waiter)
{
    const GPtrArray *threads = waiter->process->exec->threads;
    const struct thread_record *found = NULL;
    for (guint i = 0; waiter->watched_wait->keys.awaited[0] && i < threads->len; i++) {
        const struct thread_record *thread = threads->pdata[i];
        const struct watched_wait *watched = current_wait(thread);
        if (thread->process == waiter->process && watched && (!found || watched->owner) &&
            lock_keys_block(&watched->keys, &waiter->watched_wait->keys))
            found = thread;
    }
    return found;
}

static bool is_stuck(const struct process_record *process, uint64_t now)
{
    const GPtrArray *threads = process->exec->threads;
    for (guint i = 0; i < threads->len; i++) {
        const struct thread_record *thread = threads->pdata[i];
        struct open_wait open;
        if (thread->process == process && thread->shared->state != THREAD_ENDED &&
            !(watch_read_open_wait(thread, &open) && wait_is_endless(&open) &&
              now >= open.start_ns + SUSPECT_NS))
            return false;
    }
    return true;
}

static void look_at_lock(const struct thread_record *thread, const struct open_wait *open,
                         uint64_t now)
{
    struct watched_wait *watched = thread->watched_wait;
    bool is_suspect = now >= open->start_ns + SUSPECT_NS;
    if (is_suspect && !watched->has_keys)
        read_keys(thread, open);
    const struct thread_record *owner = find_holder(thread);
    if (!owner && open->kind == WAIT_FUTEX)
        owner = find_thread(thread->process->exec, glibc_locks_owner(thread->shared->tid, open));
    watched->is_stuck = is_suspect && is_stuck(thread->process, now);
    watched->owner = 0;
    watched->owner_depth = 0;
    if (owner)
        note_owner(owner, watched);
}

void watch_open_wait(struct thread_record *thread, uint64_t now)
{
    struct open_wait open;
    if (!watch_read_open_wait(thread, &open) || now < open.start_ns + FIRST_LOOK_NS)
        return;
    struct watched_wait *watched =
        thread->watched_wait ?: (thread->watched_wait = g_new0(struct watched_wait, 1));
    struct wait_cause cause = wait_cause_of_arguments(&open);
    bool is_new = watched->start_ns != open.start_ns;
    if (is_new)
        *watched = (struct watched_wait){.start_ns = open.start_ns};

    struct pollfd polled;
    if (cause.kind == WAIT_FUTEX ||
        (thread->process->exec->runtime && cause.kind == WAIT_POLL && !is_new)) {
        if (!is_new && now - watched->looked_ns < MIN((now - open.start_ns) / 4, LONGEST_GAP_NS))
            return;
        look_at_lock(thread, &open, now);
    } else if (is_new && wait_kind_has_descriptor(cause.kind)) {
        name_descriptor(thread, (int)open.arguments[0], watched);
    } else if (is_new && cause.kind == WAIT_POLL && cause.detail == 1 &&
               peek(thread->shared->tid, open.arguments[0], &polled, sizeof polled)) {
        name_descriptor(thread, polled.fd, watched);
    }
    watched->looked_ns = now;
}
