/* Another process, as /proc shows it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

/* A virtual memory area: one line of /proc/PID/maps. */
struct vma {
    uint64_t start, end, offset, inode;
    bool executable, writable, shared;
    char *path; /* empty if it has none */
};

/* struct vma, in order of address; empty if the process cannot be read. */
GArray *procfs_vmas(pid_t pid);
/* The free page-aligned address that is nearest to a range, with all of both within a jump's reach;
 * or 0. */
uint64_t procfs_gap_near(const GArray *vmas, uint64_t start, uint64_t end, uint64_t size);

/* /proc/PID/NAME, or NULL. */
char *procfs_read(pid_t pid, const char *name, size_t *size);
char *procfs_link(pid_t pid, const char *name);
/* A number in /proc/PID/status, or -1. */
int64_t procfs_status(pid_t pid, const char *field);
/* A set of signals there, such as "SigCgt", with bit 0 for signal 1. Empty if it cannot be read. */
uint64_t procfs_signals(pid_t pid, const char *field);
/* The rest of a line in it, or NULL. */
char *procfs_status_text(pid_t pid, const char *field);
/* Whether a thread is in a PID namespace below ours, and the id that it knows itself by. */
bool procfs_has_own_ids(pid_t tid);
pid_t procfs_own_id(pid_t tid);
/* A thread's process, and the parent of that. False if it has gone. */
bool procfs_kin(pid_t tid, pid_t *pid, pid_t *parent);
/* Whether all of a process's threads have ended. */
bool procfs_has_ended(pid_t pid);
/* False for a thread that has ended, and for the kernel's workers, such as those of io_uring. */
bool procfs_runs_user_code(pid_t tid);
/* A thread for which that holds, through which the process's memory can be reached; or `pid`. */
pid_t procfs_live_thread(pid_t pid);
/* Whether a thread exists and still has its memory, which a zombie does not. */
bool procfs_is_alive(pid_t tid);
/* The words of its command line. The list is empty if the process has gone. */
GStrv procfs_arguments(pid_t pid);
/* The ids of its threads, as pid_t. */
GArray *procfs_threads(pid_t pid);
/* Likewise those of its children, and of all processes. */
GArray *procfs_children(pid_t pid);
GArray *procfs_processes(void);
/* A thread's CPU time, and whether it wants a processor now. */
bool procfs_thread_cpu(pid_t pid, pid_t tid, uint64_t *cpu_ns, bool *running);
/* Whether the thread is on a processor, or ready to be. */
bool procfs_thread_is_running(pid_t pid, pid_t tid);
void procfs_usage(pid_t pid, struct rusage *usage);

/* A descriptor for its memory, through which even code can be written. */
int procfs_open_memory(pid_t pid);
bool procfs_peek(int memory, uint64_t address, void *bytes, size_t size);
bool procfs_poke(int memory, uint64_t address, const void *bytes, size_t size);
