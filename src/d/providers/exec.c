#include "d/providers/exec.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "agent/observer.h"
#include "d/providers/notice.h"
#include "d/vm/vm.h"
#include "process/procfs.h"
#include "stacks/stacks.h"
#include "views/terminal.h"

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* The VM calls these functions of the agent. In the command it gets these stand-ins. */

uint64_t observer_timestamp(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t observer_cpu_time(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

unsigned observer_stack(uint32_t *functions G_GNUC_UNUSED, uint64_t *return_addresses G_GNUC_UNUSED,
                        unsigned limit G_GNUC_UNUSED)
{
    return 0;
}

static void copy_escaped(char *to, size_t size, const char *text)
{
    g_autofree char *escaped = terminal_escape(text);
    g_strlcpy(to, escaped, size);
}

static void identify(struct script_identity *identity, pid_t pid)
{
    size_t length = 0;
    g_autofree char *line = procfs_read(pid, "comm", &length);
    g_autofree char *name = g_strndup(line && length ? line : "", length - (length > 0));
    g_auto(GStrv) words = procfs_arguments(pid);
    g_autofree char *arguments = g_strjoinv(" ", words);
    copy_escaped(identity->name, sizeof identity->name, name);
    copy_escaped(identity->arguments, sizeof identity->arguments, arguments);
}

struct d_exec *d_exec_new(const struct d_program *program, void *observer_memory, pid_t pid,
                          pid_t target, const char *runtime)
{
    struct d_exec *exec = g_new(struct d_exec, 1);
    *exec = (struct d_exec){
        .program = program,
        .pid = pid,
        .fd = -1,
        .observer_memory = observer_memory,
        .state = observer_memory,
        .runtime = g_intern_string(runtime),
        .modules = g_ptr_array_new_with_free_func((GDestroyNotify)d_module_free),
        .speculations = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
    memcpy(exec->observer_memory + SCRIPT_PROGRAM_OFFSET, program->bytecode->data,
           program->bytecode->len);
    exec->state->target = target;
    exec->state->wall_offset_ns = read_clock(CLOCK_REALTIME) - observer_timestamp();
    identify(&exec->state->program, pid);
    identify(&exec->state->command, getpid());
    g_strlcpy(exec->state->command.name, "dtrace", sizeof exec->state->command.name);
    return exec;
}

void d_exec_free(struct d_exec *exec)
{
    g_hash_table_unref(exec->speculations);
    if (exec->fd >= 0)
        close(exec->fd);
    g_ptr_array_unref(exec->modules);
    g_clear_pointer(&exec->unwinder, stacks_program_free);
    g_free(exec);
}

struct d_module *d_exec_module_at(const struct d_exec *exec, uint64_t address)
{
    for (guint i = exec->modules->len; i-- > 0;) {
        struct d_module *module = exec->modules->pdata[i];
        if (address >= module->start && address < module->end)
            return module;
    }
    return NULL;
}

bool d_exec_add_sites(struct d_exec *exec, const GByteArray *sites)
{
    uint8_t *table = exec->observer_memory + d_program_head(exec->program)->site_table;
    if (exec->site_table_size + sites->len > SCRIPT_SITE_TABLE_SIZE)
        return false;
    if (sites->len)
        memcpy(table + exec->site_table_size, sites->data, sites->len);
    exec->site_table_size += sites->len;
    return true;
}

/* Zeros are left out, since writing them would give every page of a sparse table memory. */
static void copy_words(struct d_exec *exec, const struct d_exec *from, uint64_t offset,
                       uint64_t size)
{
    uint64_t *to = (uint64_t *)(exec->observer_memory + offset);
    const uint64_t *words = (const uint64_t *)(from->observer_memory + offset);
    for (uint64_t i = 0; i < size / 8; i++)
        if (words[i])
            to[i] = words[i];
}

/* The global variables, and the command's thread-local ones. */
static void copy_variables(struct d_exec *exec, const struct d_exec *from)
{
    const struct script_program *head = d_program_head(exec->program);
    copy_words(exec, from, head->globals, head->globals_size);
    copy_words(exec, from, head->threads, head->thread_size);
    if (d_exec_counters(from)->element_words_used)
        copy_words(exec, from, head->element_buckets, head->elements - head->element_buckets);
    /* Read after the buckets, so that it covers every node that they lead to. */
    uint64_t used = __atomic_load_n(&d_exec_counters(from)->element_words_used, __ATOMIC_ACQUIRE);
    copy_words(exec, from, head->elements, 8 * MIN(used, head->element_words));
    d_exec_counters(exec)->element_words_used = used;
    d_exec_counters(exec)->threads_started = d_exec_counters(from)->threads_started;
}

void d_exec_offer_variables(struct d_exec *exec, const struct d_exec *first)
{
    struct script_sharing *sharing = &exec->state->sharing;
    struct stat status;
    exec->awaits_variables = true;
    if (fstat(first->fd, &status) < 0)
        return;
    *sharing =
        (struct script_sharing){.device = status.st_dev,
                                .inode = status.st_ino,
                                .offset = first->offset + d_program_head(exec->program)->counters};
    g_snprintf(sharing->path, sizeof sharing->path, "/proc/%d/fd/%d", getpid(), first->fd);
}

void d_exec_take_variables(struct d_exec *exec, const struct d_exec *first)
{
    const struct script_program *head = d_program_head(exec->program);
    exec->awaits_variables = false;
    if (exec->state->sharing.has_succeeded &&
        mmap(exec->observer_memory + head->counters, head->shared_size, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED, first->fd,
             (off_t)(first->offset + head->counters)) != MAP_FAILED) {
        exec->first = first;
        return;
    }
    d_notice("%s (pid %d) cannot share the script's variables, and has a copy",
             exec->state->program.name, exec->pid);
    copy_variables(exec, first);
}

static int fire(struct d_exec *exec, const uint8_t *sites, struct script_thread *thread,
                const struct firing *firing)
{
    struct vm vm = {.program = d_program_head(exec->program),
                    .observer_memory = exec->observer_memory,
                    .thread = thread,
                    .workspace = d_exec_workspace(exec, SCRIPT_COMMAND_SLOT),
                    .firing = firing,
                    .sites = sites,
                    .native = exec->program->native,
                    .in_command = true};
    return vm_fire(&vm);
}

void d_exec_fire(struct d_exec *exec, const uint8_t *sites, uint32_t site)
{
    struct firing firing = {
        .site = (const void *)(sites + site * 8ull), .pid = getpid(), .tid = getpid()};
    int signal = fire(
        exec, sites,
        script_thread_at(d_program_head(exec->program), exec->observer_memory, SCRIPT_COMMAND_SLOT),
        &firing);
    if (signal)
        raise(signal);
}

void d_exec_fire_for(struct d_exec *exec, const uint8_t *sites, uint32_t site,
                     struct script_thread *thread, uint64_t argument)
{
    struct firing firing = {.site = (const void *)(sites + site * 8ull),
                            .arguments = &argument,
                            .argument_count = 1,
                            .place = FIRED_BY_PROXY,
                            .pid = thread->pid,
                            .tid = thread->tid};
    fire(exec, sites, thread, &firing);
}

size_t d_exec_workspace_count(const struct d_exec *exec)
{
    uint64_t used = __atomic_load_n(&exec->state->workspaces_used, __ATOMIC_ACQUIRE);
    return CLAMP(used, SCRIPT_COMMAND_SLOT + 1, d_program_head(exec->program)->workspace_count);
}
