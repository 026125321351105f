#include "agent/waits/files.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "agent/waits/labels.h"

enum {
    KNOWN_DESCRIPTORS = 2048,
    ACCEPTED = 1 /* in the place of a label, which is never so low */
};

/* Each entry is a descriptor above its label, so that one store changes both. The table is private
 * to the address space, and so a fork copies it as it does the descriptors. */
static uint64_t known[KNOWN_DESCRIPTORS];

static uint32_t recall(uint32_t descriptor)
{
    uint64_t entry = __atomic_load_n(&known[descriptor % KNOWN_DESCRIPTORS], __ATOMIC_RELAXED);
    return entry >> 32 == descriptor ? (uint32_t)entry : 0;
}

/* A vfork child has descriptors of its own, but would write to its parent's table. */
static void remember(const struct thread *thread, uint32_t descriptor, uint32_t label)
{
    if (!thread->process->borrows_memory)
        publish(known[descriptor % KNOWN_DESCRIPTORS], (uint64_t)descriptor << 32 | label);
}

uint32_t files_forget(const struct thread *thread, uint32_t descriptor)
{
    uint32_t label = recall(descriptor);
    if (label)
        remember(thread, descriptor, 0);
    return label == ACCEPTED ? 0 : label;
}

void files_forget_all(const struct thread *thread)
{
    if (!thread->process->borrows_memory)
        memset(known, 0, sizeof known);
}

void files_note_accepted(const struct thread *thread, int descriptor)
{
    remember(thread, (uint32_t)descriptor, ACCEPTED);
}

/* Returns 0 if it is no socket. */
static uint32_t label_socket(int descriptor, bool accepted, uint64_t wait_ns)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    if (!accepted && system_call(SYS_getpeername, descriptor, &address, &size) == 0 &&
        size > sizeof address.ss_family)
        return labels_get(LABEL_PEER, &address, size, wait_ns);
    size = sizeof address;
    if (system_call(SYS_getsockname, descriptor, &address, &size) < 0)
        return 0;
    return labels_get(accepted ? LABEL_CLIENT : LABEL_LOCAL, &address, size, wait_ns);
}

static uint32_t label_file(struct thread *thread, uint32_t descriptor, uint64_t wait_ns)
{
    static const char folder[] = "/proc/thread-self/fd/";
    char link[sizeof folder + sizeof "4294967295"], *start = link + sizeof link;
    *--start = '\0';
    do
        *--start = (char)('0' + descriptor % 10);
    while (descriptor /= 10);
    start = memcpy(start - (sizeof folder - 1), folder, sizeof folder - 1);

    char *path = labels_draft(thread);
    long size = path ? system_call(SYS_readlinkat, AT_FDCWD, start, path, LABEL_MAX_BYTES) : 0;
    /* Pipes differ only in their inodes, which tell nobody anything. */
    if (size > 5 && memcmp(path, "pipe:", 5) == 0)
        size = 4;
    return size > 0 ? labels_get(LABEL_PATH, path, (size_t)size, wait_ns) : 0;
}

uint32_t files_label_descriptor(struct thread *thread, int descriptor, uint64_t wait_ns)
{
    uint32_t label = recall((uint32_t)descriptor);
    if (label > ACCEPTED)
        return label;
    if (descriptor < 0)
        return 0;
    label = label_socket(descriptor, label == ACCEPTED, wait_ns)
                ?: label_file(thread, (uint32_t)descriptor, wait_ns);
    /* A socket with no peer may get one, and a later, longer wait may find room for a label. */
    if (label && labels_at(label)->type != LABEL_TOO_MANY && labels_at(label)->type != LABEL_LOCAL)
        remember(thread, (uint32_t)descriptor, label);
    return label;
}

uint32_t files_label_path(struct thread *thread, int directory, const char *path, uint64_t wait_ns)
{
    bool is_in_directory = directory != AT_FDCWD && !(path && *path == '/');
    uint32_t start = is_in_directory ? files_label_descriptor(thread, directory, wait_ns) : 0;
    char *whole = labels_draft(thread);
    if (!path || !*path || !whole)
        return start;

    long size = 0;
    if (start && labels_at(start)->type == LABEL_PATH) {
        size = labels_at(start)->size;
        memcpy(whole, labels_at(start)->bytes, (size_t)size);
    } else if (!is_in_directory && *path != '/') {
        size = system_call(SYS_getcwd, whole, LABEL_MAX_BYTES) - 1;
        size = size > 0 ? size : 0;
    }
    if (size && size < LABEL_MAX_BYTES && whole[size - 1] != '/')
        whole[size++] = '/';
    while (*path && size < LABEL_MAX_BYTES)
        whole[size++] = *path++;
    return labels_get(LABEL_PATH, whole, (size_t)size, wait_ns);
}
