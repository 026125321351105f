#include "agent/tasks/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#include "agent/calls/clock.h"
#include "agent/tasks/signals.h"
#include "agent/tasks/threads.h"

enum {
    WAIT_MS = 50,
    MAX_SILENT_MS = 5000,
    SPINS_PER_MS = 2000000,
    /* Pages of code are copied many at a time, but few enough to be patched while in the cache. */
    COPIED_BYTES = 128 << 10
};

static unsigned module_requests;

bool requests_recorder_lives(struct patience *patience, uint32_t slept_ms)
{
    uint32_t heartbeat = __atomic_load_n(&agent.segment->heartbeat, __ATOMIC_RELAXED);
    patience->silent_ms = heartbeat == patience->heartbeat ? patience->silent_ms + slept_ms : 0;
    patience->heartbeat = heartbeat;
    if (patience->silent_ms >= MAX_SILENT_MS ||
        __atomic_load_n(&agent.segment->server_life, __ATOMIC_RELAXED) & FUTEX_OWNER_DIED ||
        (patience->silent_ms >= WAIT_MS && !threads_own_process->has_own_ids &&
         system_call(SYS_kill, agent.settings.recorder_pid, 0) == -ESRCH))
        agent_detached = true;
    return !agent_finished();
}

static long map_file(uint64_t address, uint64_t size, const char *path)
{
    long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    long result = system_call(SYS_mmap, address, size, PROT_READ | PROT_EXEC,
                              MAP_PRIVATE | MAP_FIXED_NOREPLACE, fd, 0);
    system_call(SYS_close, fd);
    return result;
}

/* Two stores that may overlap cost a fifth of a loop over the bytes. */
static void apply_patch(const struct patch *patch, uint8_t *code)
{
    typedef uint32_t __attribute__((aligned(1), may_alias)) word_t;
    if (patch->size >= sizeof(word_t)) {
        size_t last = patch->size - sizeof(word_t);
        *(word_t *)code = *(const word_t *)patch->bytes;
        *(word_t *)(code + last) = *(const word_t *)(patch->bytes + last);
        return;
    }
    for (unsigned i = 0; i < patch->size; i++)
        ((volatile uint8_t *)code)[i] = patch->bytes[i];
}

static long apply_patches(const struct patch_list *list, uint64_t bias)
{
    uint64_t start = list->code_start + bias, size = list->code_end - list->code_start;
    long result = system_call(SYS_mprotect, start, size, PROT_READ | PROT_WRITE | PROT_EXEC);
    if (result < 0)
        return result;
    bool is_dense = list->count > size / PAGE_BYTES * 4;
    uint64_t copied_end = 0;
    for (const struct patch *patch = list->patches; patch < list->patches + list->count; patch++) {
        uint64_t address = patch->address + bias;
        if (is_dense && address >= copied_end) {
            copied_end = page_start(address) + COPIED_BYTES;
            copied_end = copied_end < start + size ? copied_end : start + size;
            system_call(SYS_madvise, page_start(address), copied_end - page_start(address),
                        MADV_POPULATE_WRITE);
        }
        apply_patch(patch, (uint8_t *)address);
    }
    if (!list->stays_writable)
        system_call(SYS_mprotect, start, size, PROT_READ | PROT_EXEC);
    return 0;
}

static void ring(struct request *request, enum request_state state)
{
    publish(request->state, state);
    if (state == REQUEST_ASKED)
        __atomic_add_fetch(&agent.segment->doorbell, 1, __ATOMIC_RELEASE);
    system_call(SYS_futex, state == REQUEST_ASKED ? &agent.segment->doorbell : &request->state,
                FUTEX_WAKE, 1);
}

/* Returns false if the state has stayed the same for about WAIT_MS. */
static bool await_change(struct request *request, uint32_t state)
{
    static const struct timespec wait = {.tv_nsec = WAIT_MS * 1000000L};
    long result = system_call(SYS_futex, &request->state, FUTEX_WAIT, state, &wait);
    if (result != -EPERM)
        return result != -ETIMEDOUT;
    /* A seccomp filter forbids sleeping, and perhaps reading a clock too. */
    for (uint64_t spins = 0; spins < (uint64_t)WAIT_MS * SPINS_PER_MS; spins++)
        if (__atomic_load_n(&request->state, __ATOMIC_RELAXED) != state)
            return true;
    return false;
}

/* Returns false if the recorder has gone. */
static bool wait_for_answer(struct request *request)
{
    struct patience patience = {agent.segment->heartbeat, 0};
    const uint64_t *words = request->words;

    for (uint32_t state;
         (state = __atomic_load_n(&request->state, __ATOMIC_ACQUIRE)) != REQUEST_ANSWERED;) {
        if (state == REQUEST_RUN_SYSCALL) {
            request->words[0] = (uint64_t)system_call((long)words[0], words[1], words[2], words[3],
                                                      words[4], words[5], words[6]);
            ring(request, REQUEST_ORDER_DONE);
        } else if (state == REQUEST_MAP_FILE) {
            request->words[0] = (uint64_t)map_file(words[0], words[1], (const char *)&words[2]);
            ring(request, REQUEST_ORDER_DONE);
        } else if (state == REQUEST_APPLY_PATCHES) {
            const struct patch_list *list = (const void *)words[0];
            request->words[0] = (uint64_t)apply_patches(list, words[1]);
            system_call(SYS_munmap, list, sizeof *list + list->count * sizeof *list->patches);
            ring(request, REQUEST_ORDER_DONE);
        } else if (!await_change(request, state) && !requests_recorder_lives(&patience, WAIT_MS)) {
            return false;
        }
    }
    return true;
}

/* The agent asks about modules once itself, as it starts. */
bool requests_heard_from_loader(void)
{
    return module_requests > 1;
}

bool requests_ask(struct thread *thread, enum request_kind kind, uint64_t first, uint64_t second)
{
    if (thread->state != THREAD_RUNNING || agent_finished())
        return false;
    module_requests += kind == REQUEST_MODULES;
    /* A handler must not run half-patched code, or ask again. */
    uint64_t mask = signals_block(thread);
    if (!thread->muted)
        clock_pause(thread);

    thread->request.kind = kind;
    thread->request.words[0] = first;
    thread->request.words[1] = second;
    ring(&thread->request, REQUEST_ASKED);
    bool answered = wait_for_answer(&thread->request);
    thread->request.state = REQUEST_IDLE;

    if (!thread->muted)
        clock_restart(thread);
    signals_set_mask(mask);
    return answered;
}
