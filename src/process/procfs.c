#include "process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/host.h"
#include "segment/pages.h"

#define LOWEST_ADDRESS 0x10000ULL

/* The heap and the stack are left room to grow. */
#define HEAP_ROOM  0x50000000ULL
#define STACK_ROOM 0x8000000ULL

char *procfs_read(pid_t pid, const char *name, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, size, NULL) ? g_steal_pointer(&text) : NULL;
}

/* Once a process's first thread has ended, its files about memory are empty. */
static char *read_of_live_thread(pid_t pid, const char *name, size_t *size)
{
    g_autofree char *text = procfs_read(pid, name, size);
    return text && *text ? g_steal_pointer(&text)
                         : procfs_read(procfs_live_thread(pid), name, size);
}

char *procfs_link(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return g_file_read_link(path, NULL);
}

static void clear_vma(void *vma)
{
    g_free(((struct vma *)vma)->path);
}

/* The kernel writes a newline as \012, but leaves a backslash as it is. */
static char *unescaped_path(const char *text)
{
    if (!strstr(text, "\\012") || g_file_test(text, G_FILE_TEST_EXISTS))
        return g_strdup(text);
    GString *path = g_string_new(text);
    g_string_replace(path, "\\012", "\n", 0);
    return g_string_free(path, FALSE);
}

/* Reads a hexadecimal number and the character after it. */
static uint64_t take_hexadecimal(char **text)
{
    uint64_t value = 0;
    for (; g_ascii_isxdigit(**text); ++*text)
        value = value << 4 | (uint64_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    *text += **text != '\0';
    return value;
}

/* A line is "start-end rwxp offset major:minor inode   path". Each exec reads a hundred, for which
 * sscanf is too slow. */
static bool parse_vma(char *line, struct vma *vma)
{
    vma->start = take_hexadecimal(&line);
    vma->end = take_hexadecimal(&line);
    if (strnlen(line, sizeof "rwxp") < sizeof "rwxp")
        return false;
    vma->writable = line[1] == 'w';
    vma->executable = line[2] == 'x';
    vma->shared = line[3] == 's';
    line += sizeof "rwxp";
    vma->offset = take_hexadecimal(&line);
    vma->inode = g_ascii_strtoull(strchrnul(line, ' '), &line, 10);
    vma->path = unescaped_path(line + strspn(line, " "));
    return true;
}

GArray *procfs_vmas(pid_t pid)
{
    GArray *vmas = g_array_new(FALSE, FALSE, sizeof(struct vma));
    g_autofree char *text = read_of_live_thread(pid, "maps", NULL);
    g_array_set_clear_func(vmas, clear_vma);

    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct vma vma = {0};
        if (parse_vma(line, &vma))
            g_array_append_val(vmas, vma);
    }
    return vmas;
}

uint64_t procfs_gap_near(const GArray *vmas, uint64_t start, uint64_t end, uint64_t size)
{
    uint64_t best = 0, best_span = host.jump_reach, low = LOWEST_ADDRESS;
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *next = &g_array_index(vmas, struct vma, i);
        uint64_t high = MIN(next->start, host.highest_address);
        if (!strcmp(next->path, "[stack]"))
            high -= STACK_ROOM;
        /* The top of a gap is used. A large gap above the module may be a heap's, and there we stay
         * within reach but leave the heap room to grow. */
        uint64_t address = high <= start || high - low < HEAP_ROOM + size
                               ? high - size
                               : MIN(high - size, low + HEAP_ROOM);
        uint64_t span = MAX(end, address + size) - MIN(start, address);
        if (high >= low + size && span < best_span) {
            best = address;
            best_span = span;
        }
        low = next->end;
    }
    return page_start(best);
}

bool procfs_is_alive(pid_t tid)
{
    return procfs_status(tid, "VmSize") >= 0;
}

bool procfs_has_ended(pid_t pid)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return kill(pid, 0) < 0 && errno == ESRCH;
    bool ended = poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0) > 0;
    close(pidfd);
    return ended;
}

static char *field_of(const char *status, const char *field)
{
    g_autofree char *label = g_strdup_printf("\n%s:", field);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? g_strndup(line + strlen(label), strcspn(line + strlen(label), "\n")) : NULL;
}

static int64_t number_of(const char *status, const char *field)
{
    g_autofree char *text = field_of(status, field);
    return text ? g_ascii_strtoll(text, NULL, 10) : -1;
}

char *procfs_status_text(pid_t pid, const char *field)
{
    g_autofree char *status = procfs_read(pid, "status", NULL);
    return field_of(status, field);
}

int64_t procfs_status(pid_t pid, const char *field)
{
    g_autofree char *status = procfs_read(pid, "status", NULL);
    return number_of(status, field);
}

bool procfs_kin(pid_t tid, pid_t *pid, pid_t *parent)
{
    g_autofree char *status = procfs_read(tid, "status", NULL);
    *pid = (pid_t)number_of(status, "Tgid");
    *parent = (pid_t)number_of(status, "PPid");
    return *pid > 0;
}

uint64_t procfs_signals(pid_t pid, const char *field)
{
    g_autofree char *text = procfs_status_text(pid, field);
    return text ? g_ascii_strtoull(text, NULL, 16) : 0;
}

/* The line has the thread's id in each PID namespace, from ours inwards. */
pid_t procfs_own_id(pid_t tid)
{
    g_autofree char *ids = procfs_status_text(tid, "NSpid");
    return ids ? (pid_t)g_ascii_strtoll(strrchr(ids, '\t') ?: ids, NULL, 10) : tid;
}

bool procfs_has_own_ids(pid_t tid)
{
    g_autofree char *ids = procfs_status_text(tid, "NSpid");
    return ids && strchr(ids, '\t') != strrchr(ids, '\t');
}

GStrv procfs_arguments(pid_t pid)
{
    size_t size = 0;
    g_autofree char *text = read_of_live_thread(pid, "cmdline", &size);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    for (size_t at = 0; text && at < size; at += strlen(text + at) + 1)
        g_ptr_array_add(arguments, text + at);
    /* A program that has set its title pads the rest with NULs. */
    while (arguments->len > 1 && !*(char *)arguments->pdata[arguments->len - 1] &&
           !*(char *)arguments->pdata[arguments->len - 2])
        g_ptr_array_set_size(arguments, (int)arguments->len - 1);
    g_ptr_array_add(arguments, NULL);
    return g_strdupv((char **)arguments->pdata);
}

static GArray *list_ids(const char *path)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t id = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (id > 0)
            g_array_append_val(ids, id);
    }
    return ids;
}

GArray *procfs_threads(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    return list_ids(path);
}

GArray *procfs_processes(void)
{
    return list_ids("/proc");
}

/* The fields of a stat file from the third, the state, on. The second may hold anything. */
static char **stat_fields(pid_t pid, const char *name, guint min_count)
{
    g_autofree char *text = procfs_read(pid, name, NULL);
    const char *after_name = text ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = after_name ? g_strsplit(after_name + 2, " ", 0) : NULL;
    return fields && g_strv_length(fields) >= min_count ? g_steal_pointer(&fields) : NULL;
}

bool procfs_runs_user_code(pid_t tid)
{
    enum {
        FLAGS = 6,
        PF_IO_WORKER = 0x10, /* from the kernel's include/linux/sched.h */
        PF_USER_WORKER = 0x4000
    };
    g_autofree char *name = g_strdup_printf("task/%d/stat", tid);
    g_auto(GStrv) fields = stat_fields(tid, name, FLAGS + 1);
    return fields && !strchr("ZX", fields[0][0]) &&
           !(g_ascii_strtoull(fields[FLAGS], NULL, 10) & (PF_IO_WORKER | PF_USER_WORKER));
}

pid_t procfs_live_thread(pid_t pid)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    for (guint i = 0; i < tids->len; i++)
        if (procfs_runs_user_code(g_array_index(tids, pid_t, i)))
            return g_array_index(tids, pid_t, i);
    return pid;
}

GArray *procfs_children(pid_t pid)
{
    GArray *children = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GArray) tids = procfs_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        g_autofree char *name = g_strdup_printf("task/%d/children", g_array_index(tids, pid_t, i));
        g_autofree char *text = procfs_read(pid, name, NULL);
        char *rest = text;
        for (pid_t child; rest && (child = (pid_t)g_ascii_strtoll(rest, &rest, 10));)
            g_array_append_val(children, child);
    }
    return children;
}

bool procfs_thread_cpu(pid_t pid, pid_t tid, uint64_t *cpu_ns, bool *running)
{
    g_autofree char *stat = g_strdup_printf("task/%d/stat", tid);
    g_autofree char *schedstat = g_strdup_printf("task/%d/schedstat", tid);
    g_auto(GStrv) fields = stat_fields(pid, stat, 1);
    g_autofree char *text = procfs_read(pid, schedstat, NULL);
    if (!fields || !text)
        return false;
    *cpu_ns = g_ascii_strtoull(text, NULL, 10);
    *running = fields[0][0] == 'R';
    return true;
}

bool procfs_thread_is_running(pid_t pid, pid_t tid)
{
    g_autofree char *stat = g_strdup_printf("task/%d/stat", tid);
    g_auto(GStrv) fields = stat_fields(pid, stat, 1);
    return fields && fields[0][0] == 'R';
}

static struct timeval from_clock_ticks(const char *field)
{
    int64_t us = g_ascii_strtoll(field, NULL, 10) * G_USEC_PER_SEC / sysconf(_SC_CLK_TCK);
    return (struct timeval){us / G_USEC_PER_SEC, us % G_USEC_PER_SEC};
}

void procfs_usage(pid_t pid, struct rusage *usage)
{
    enum {
        MINOR_FAULTS = 7,
        MAJOR_FAULTS = 9,
        USER = 11,
        SYS = 12
    };
    g_auto(GStrv) fields = stat_fields(pid, "stat", SYS + 1);
    if (!fields)
        return;
    *usage = (struct rusage){
        .ru_utime = from_clock_ticks(fields[USER]),
        .ru_stime = from_clock_ticks(fields[SYS]),
        .ru_maxrss = MAX(procfs_status(pid, "VmHWM"), 0),
        .ru_minflt = g_ascii_strtoll(fields[MINOR_FAULTS], NULL, 10),
        .ru_majflt = g_ascii_strtoll(fields[MAJOR_FAULTS], NULL, 10),
        .ru_nvcsw = procfs_status(pid, "voluntary_ctxt_switches"),
        .ru_nivcsw = procfs_status(pid, "nonvoluntary_ctxt_switches"),
    };
}

int procfs_open_memory(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    return open(path, O_RDWR | O_CLOEXEC);
}

bool procfs_peek(int memory, uint64_t address, void *bytes, size_t size)
{
    return pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool procfs_poke(int memory, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}
