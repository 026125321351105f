/*
 * Drives a source of samples on a real program, for tests/test_sample_sources.py.
 *
 *   take_samples perf|perf-running|perf-slowing|perf-stalled|stops|stops-held RATE OUTPUT
 * COMMAND...
 *
 * It writes a line "tid address cpu_ns in_kernel" for each sample, and exits as the command does.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"
#include "sample/perf.h"
#include "sample/stops.h"

static void print(void *output, const struct sample *sample)
{
    fprintf(output, "%d %lx %lu %d\n", sample->tid, sample->address, sample->cpu_ns,
            sample->in_kernel);
}

static void add_tree(struct sample_source *source, GHashTable *known, pid_t pid)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        if (g_hash_table_add(known, GINT_TO_POINTER(tid)))
            stops_add_thread(source, pid, tid, NULL);
        g_autofree char *name = g_strdup_printf("task/%d/children", tid);
        g_autofree char *children = procfs_read(pid, name, NULL);
        for (char *at = children; at && *at; at++)
            add_tree(source, known, (pid_t)strtol(at, &at, 10));
    }
}

static struct sample_source *open_source(const char *mode, pid_t pid, unsigned rate, int go)
{
    struct sample_options options = {.rate = rate, .min_rate = SAMPLE_LAST_RATE};
    if (!strcmp(mode, "perf-stalled"))
        options.stack_bytes = 60000;
    struct sample_source *source = g_str_has_prefix(mode, "stops")
                                       ? stops_open(&options, &(struct stops_callbacks){0})
                                   : strcmp(mode, "perf-running") ? perf_open_at_exec(pid, &options)
                                                                  : NULL;
    if (!strcmp(mode, "stops-held"))
        stops_hold(source, pid);
    close(go);
    if (!strcmp(mode, "perf-running")) {
        g_usleep(20000);
        source = perf_open_running(pid, &options);
    }
    return source;
}

int main(int argc, char **argv)
{
    int go[2], status;
    FILE *output = argc > 4 ? fopen(argv[3], "we") : NULL;
    if (!output || pipe(go))
        return 125;
    pid_t pid = fork();
    if (!pid) {
        close(go[1]);
        if (read(go[0], &status, 1) == 0 && close(go[0]) == 0)
            execvp(argv[4], argv + 4);
        _exit(127);
    }
    const char *mode = argv[1];
    struct sample_source *source =
        open_source(mode, pid, (unsigned)strtol(argv[2], NULL, 10), go[1]);
    if (!source)
        return 125;

    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    struct pollfd ended = {(int)syscall(SYS_pidfd_open, pid, 0), POLLIN, 0};
    for (unsigned round = 1; poll(&ended, 1, 2) == 0; round++) {
        if (g_str_has_prefix(mode, "stops"))
            add_tree(source, known, pid);
        if (!strcmp(mode, "perf-slowing") && round % 40 == 0)
            source->set_rate(source, SAMPLE_FIRST_RATE >> round / 40 % 3 * 2);
        if (strcmp(mode, "perf-stalled") != 0 || round % 16 == 0)
            source->drain(source, print, output);
    }
    source->drain(source, print, output);
    source->close(source);
    fclose(output);
    waitpid(pid, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
