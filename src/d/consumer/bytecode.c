#include "d/consumer/bytecode.h"

#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "agent/observer.h"
#include "d/vm/machine.h"

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* In the command, the interpreter gets these three from here and not from the agent. */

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

/* Reads a file of /proc/PID in which NULs or a newline end the words. */
static void read_words(pid_t pid, const char *name, char *to, size_t size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name), *text = NULL;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, NULL) || !length)
        return;
    for (size_t i = 0; i < length; i++)
        text[i] = i + 1 == length ? '\0' : text[i] ? text[i] : ' ';
    g_strlcpy(to, text, size);
}

static void identify(struct script_identity *identity, pid_t pid)
{
    read_words(pid, "comm", identity->name, sizeof identity->name);
    read_words(pid, "cmdline", identity->arguments, sizeof identity->arguments);
}

struct d_image *d_image_new(const struct d_program *program, void *region, pid_t pid, pid_t target,
                            const char *runtime)
{
    struct d_image *image = g_new(struct d_image, 1);
    *image = (struct d_image){
        .program = program,
        .origin = {.region = region, .pid = pid},
        .region = region,
        .state = region,
        .runtime = g_intern_string(runtime),
        .speculations = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
    memcpy(image->region + SCRIPT_PROGRAM_OFFSET, program->image->data, program->image->len);
    image->state->target = target;
    image->state->wall_offset_ns = read_clock(CLOCK_REALTIME) - observer_timestamp();
    identify(&image->state->program, pid);
    identify(&image->state->command, getpid());
    g_strlcpy(image->state->command.name, "dtrace", sizeof image->state->command.name);
    return image;
}

void d_image_free(struct d_image *image)
{
    g_hash_table_unref(image->speculations);
    g_free(image);
}

/* Zeros are left out, since writing them would give every page of a sparse table memory. */
static void copy_words(struct d_image *image, const struct d_image *from, uint64_t offset,
                       uint64_t size)
{
    uint64_t *to = (uint64_t *)(image->region + offset);
    const uint64_t *words = (const uint64_t *)(from->region + offset);
    for (uint64_t i = 0; i < size / 8; i++)
        if (words[i])
            to[i] = words[i];
}

void d_image_inherit(struct d_image *image, const struct d_image *from)
{
    const struct script_program *head = d_program_head(image->program);
    copy_words(image, from, head->globals, head->globals_size);
    copy_words(image, from, head->threads, head->thread_size);
    if (from->state->element_words_used)
        copy_words(image, from, head->element_buckets, head->elements - head->element_buckets);
    /* Read after the buckets, so that it covers every node that they lead to. */
    uint64_t used = __atomic_load_n(&from->state->element_words_used, __ATOMIC_ACQUIRE);
    copy_words(image, from, head->elements, 8 * MIN(used, head->element_words));
    image->state->element_words_used = used;
    image->state->threads_started = from->state->threads_started;
}

void d_image_fire(struct d_image *image, const struct script_site *site,
                  const struct script_site *error_site)
{
    const struct script_program *head = d_program_head(image->program);
    struct firing firing = {.site = site, .pid = getpid(), .tid = getpid()};
    struct machine machine = {.program = head,
                              .region = image->region,
                              .thread = (struct script_thread *)(image->region + head->threads),
                              .workspace = d_image_workspace(image, SCRIPT_COMMAND_SLOT),
                              .firing = &firing,
                              .error_site = error_site,
                              .in_command = true};
    int signal = machine_fire(&machine);
    if (signal)
        raise(signal);
}

size_t d_image_workspace_count(const struct d_image *image)
{
    uint64_t used = __atomic_load_n(&image->state->workspaces_used, __ATOMIC_ACQUIRE);
    return CLAMP(used, SCRIPT_COMMAND_SLOT + 1, d_program_head(image->program)->workspace_count);
}
