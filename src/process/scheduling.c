#include "process/scheduling.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process/descriptors.h"

enum {
    STATUS_BYTES = 16384,
    STAT_BYTES = 1024,
    /* In a stat file, counted from the state, which follows the name. */
    PROCESSOR_FIELD = 36
};

static int open_file(const struct scheduling *scheduling, const char *name)
{
    char path[64];
    g_snprintf(path, sizeof path, "/proc/%d/task/%d/%s", scheduling->pid, scheduling->tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_text(int fd, char *text, size_t size)
{
    ssize_t count = pread(fd, text, size - 1, 0);
    text[MAX(count, 0)] = '\0';
    return count > 0;
}

/* The file stays open as `*kept`, unless descriptors are scarce. */
static bool read_file(const struct scheduling *scheduling, const char *name, int *kept, char *text,
                      size_t size)
{
    int fd = *kept >= 0 ? *kept : open_file(scheduling, name);
    bool read = read_text(fd, text, size);
    if (*kept >= 0 || descriptors_may_keep(fd))
        *kept = fd;
    else if (fd >= 0)
        close(fd);
    return read;
}

static bool read_schedstat(struct scheduling *scheduling)
{
    char text[80], *rest = text;
    if (!read_file(scheduling, "schedstat", &scheduling->schedstat, text, sizeof text))
        return false;
    scheduling->cpu_ns = strtoull(rest, &rest, 10);
    strtoull(rest, &rest, 10); /* the time that it has waited for a processor */
    scheduling->arrivals = strtoull(rest, &rest, 10);
    return true;
}

static const char *field(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? line + strlen(label) : "";
}

/* The arrivals are read again, because the thread may have come and gone since they were read. */
static void find_uncounted_arrivals(struct scheduling *scheduling)
{
    struct scheduling now = *scheduling;
    if (read_schedstat(&now) && now.departures > now.arrivals + now.uncounted_arrivals)
        scheduling->uncounted_arrivals = now.departures - now.arrivals;
    scheduling->schedstat = now.schedstat;
}

static enum scheduling_state read_state(struct scheduling *scheduling, bool has_used_cpu)
{
    char status[STATUS_BYTES];
    char state = read_file(scheduling, "status", &scheduling->status, status, sizeof status)
                     ? *field(status, "\nState:\t")
                     : 'X';
    if (state == 'Z' || state == 'X')
        return THREAD_GONE;
    uint64_t departures = strtoull(field(status, "\nvoluntary_ctxt_switches:"), NULL, 10) +
                          strtoull(field(status, "\nnonvoluntary_ctxt_switches:"), NULL, 10);
    bool has_stayed =
        scheduling->state == THREAD_READY && has_used_cpu && departures == scheduling->departures;
    scheduling->departures = departures;
    if (departures > scheduling->arrivals + scheduling->uncounted_arrivals)
        find_uncounted_arrivals(scheduling);
    if (state != 'R')
        return THREAD_BLOCKED;
    return has_stayed || scheduling->arrivals + scheduling->uncounted_arrivals > departures
               ? THREAD_ON_CPU
               : THREAD_READY;
}

bool scheduling_open(struct scheduling *scheduling, pid_t pid, pid_t tid)
{
    *scheduling = (struct scheduling){.pid = pid, .tid = tid, .sched = -1, .state = THREAD_ON_CPU};
    scheduling->schedstat = scheduling->status = -1;
    if (read_schedstat(scheduling))
        return true;
    scheduling_close(scheduling);
    return false;
}

void scheduling_close(struct scheduling *scheduling)
{
    if (scheduling->schedstat >= 0)
        close(scheduling->schedstat);
    if (scheduling->status >= 0)
        close(scheduling->status);
    if (scheduling->sched >= 0)
        close(scheduling->sched);
    scheduling->schedstat = scheduling->status = scheduling->sched = -1;
}

enum scheduling_state scheduling_poll(struct scheduling *scheduling)
{
    uint64_t arrivals = scheduling->arrivals, cpu_ns = scheduling->cpu_ns;
    if (!read_schedstat(scheduling))
        return scheduling->state = THREAD_GONE;
    bool has_used_cpu = scheduling->cpu_ns != cpu_ns;
    scheduling->has_run =
        has_used_cpu || scheduling->arrivals != arrivals || scheduling->state == THREAD_ON_CPU;
    if (scheduling->has_run)
        scheduling->state = read_state(scheduling, has_used_cpu);
    return scheduling->state;
}

bool scheduling_has_run_since_poll(const struct scheduling *scheduling)
{
    struct scheduling now = *scheduling;
    return !read_schedstat(&now) || now.arrivals != scheduling->arrivals;
}

uint64_t scheduling_switch_time(struct scheduling *scheduling)
{
    char text[STAT_BYTES], *rest;
    read_file(scheduling, "sched", &scheduling->sched, text, sizeof text);
    /* It is in milliseconds, with six decimals. */
    const char *colon = strchr(field(text, "\nse.exec_start"), ':');
    if (!colon)
        return 0;
    uint64_t ms = strtoull(colon + 1, &rest, 10);
    return ms * 1000000 + (*rest ? strtoull(rest + 1, NULL, 10) : 0);
}

int scheduling_processor(const struct scheduling *scheduling)
{
    char text[STAT_BYTES];
    int fd = open_file(scheduling, "stat");
    const char *at = read_text(fd, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (fd >= 0)
        close(fd);
    for (int i = 0; at && i <= PROCESSOR_FIELD; i++)
        at = strchr(at + 1, ' ');
    return at ? (int)strtol(at, NULL, 10) : -1;
}
