#include "agent/waits/causes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/wait.h>

#include "agent/waits/files.h"
#include "agent/waits/labels.h"

enum {
    /* A call that watches more descriptors is an event loop's, unless all lead to one server. */
    MAX_POLLED = 2,
    MAX_CONNECTIONS = UINT8_MAX - 1
};

int causes_polled_descriptor(const struct open_wait *open)
{
    const struct pollfd *list = (const struct pollfd *)open->arguments[0];
    for (uint32_t i = 0; i < (uint32_t)open->arguments[1]; i++)
        if (list[i].revents)
            return list[i].fd;
    return list[0].fd;
}

/* The label of the peer that all of a poll's descriptors are connected to, or 0. */
static uint32_t label_common_peer(struct thread *thread, const struct open_wait *open,
                                  uint64_t wait_ns)
{
    const struct pollfd *list = (const struct pollfd *)open->arguments[0];
    uint32_t label = files_label_descriptor(thread, list[0].fd, wait_ns);
    if (!label || labels_at(label)->type != LABEL_PEER)
        return 0;
    for (uint32_t i = 1; i < (uint32_t)open->arguments[1]; i++)
        if (files_label_descriptor(thread, list[i].fd, wait_ns) != label)
            return 0;
    return label;
}

/* A select that is for one descriptor is given the number after it. Some programs give it their
 * limit on descriptors instead, which is far beyond the end of their sets. */
static bool selected_last(const struct open_wait *open)
{
    uint32_t last = (uint32_t)open->arguments[0] - 1;
    for (size_t i = 1; last < FD_SETSIZE && i <= 2; i++) {
        const uint64_t *set = (const uint64_t *)open->arguments[i];
        if (set && set[last / 64] >> last % 64 & 1)
            return true;
    }
    return false;
}

static int64_t child_of(const struct open_wait *open, int64_t result)
{
    if (open->syscall == SYS_wait4)
        return result > 0 ? result : (int32_t)open->arguments[0];
    const siginfo_t *info = (const siginfo_t *)open->arguments[2];
    return result == 0 && info ? info->si_pid : 0;
}

static bool has_read_path(int64_t result)
{
    return result >= 0 || result == -ENOENT || result == -EEXIST;
}

struct wait_cause causes_of_syscall(struct thread *thread, const struct open_wait *open,
                                    int64_t result, uint64_t wait_ns)
{
    struct wait_cause cause = wait_cause_of_arguments(open);
    const uint64_t *arguments = open->arguments;
    int first = (int)arguments[0];
    if (wait_kind_has_descriptor(open->kind)) {
        cause.label = files_label_descriptor(thread, first, wait_ns);
    } else if (open->kind == WAIT_CLOSE) {
        cause.label = (uint32_t)arguments[1];
    } else if (open->kind == WAIT_PATH && has_read_path(result)) {
        cause.label = files_label_path(thread, AT_FDCWD, (const char *)arguments[0], wait_ns);
    } else if (open->kind == WAIT_PATH_AT && has_read_path(result)) {
        cause.label = files_label_path(thread, first, (const char *)arguments[1], wait_ns);
    } else if (cause.kind == WAIT_POLL && cause.detail <= MAX_POLLED && result >= 0) {
        cause.label = files_label_descriptor(thread, causes_polled_descriptor(open), wait_ns);
    } else if (cause.kind == WAIT_POLL && cause.detail <= MAX_CONNECTIONS && result > 0) {
        cause.label = label_common_peer(thread, open, wait_ns);
    } else if (cause.kind == WAIT_SELECT && result == 1 && selected_last(open)) {
        cause.label = files_label_descriptor(thread, first - 1, wait_ns);
    } else if (open->kind == WAIT_CHILD) {
        int64_t child = child_of(open, result);
        cause.address = child > 0 ? (uint64_t)child : 0;
    } else if (open->kind == WAIT_FUTEX && result == -ETIMEDOUT && !cause.detail) {
        cause.detail = FUTEX_USE_TIMER;
    }
    wait_cause_name_lock(&cause, &thread->waits);
    return cause;
}
