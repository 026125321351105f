/* What every script can use without declaring it. A script may declare any of these names anew. */

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t, pid_t, id_t, processorid_t, zoneid_t, projid_t, taskid_t;
typedef long int64_t, intptr_t, intmax_t, ssize_t, ptrdiff_t, off_t, time_t, clock_t;
typedef long long longlong_t, hrtime_t, offset_t;
typedef unsigned char uint8_t, uchar_t, u_char;
typedef unsigned short uint16_t, ushort_t, u_short, in_port_t;
typedef unsigned int uint32_t, uint_t, u_int, uid_t, gid_t, mode_t, socklen_t, ipaddr_t, in_addr_t;
typedef unsigned long uint64_t, uintptr_t, uintmax_t, size_t, ulong_t, u_long, dev_t, ino_t;
typedef unsigned long long u_longlong_t, u_offset_t;
typedef char *caddr_t;
typedef enum { B_FALSE, B_TRUE } boolean_t;
typedef struct in6_addr { uint8_t s6_addr[16]; } in6_addr_t;
typedef struct timespec { time_t tv_sec; long tv_nsec; } timespec_t;
struct timeval { time_t tv_sec; long tv_usec; };

inline int NULL = 0;

/* What DTrace gives for these in a probe that fires in user code. */
inline uintptr_t caller = 0;
inline uint32_t stackdepth = 0;
inline uint_t ipl = 0;
inline string zonename = "global";
inline string root = "/";

typedef struct psinfo {
    pid_t pr_pid, pr_ppid, pr_pgid, pr_sid;
    uid_t pr_uid, pr_euid;
    gid_t pr_gid, pr_egid;
    char pr_fname[16], pr_psargs[80];
    zoneid_t pr_zoneid;
    projid_t pr_projid;
    taskid_t pr_taskid;
    char pr_dmodel;
} psinfo_t;

typedef struct lwpsinfo { id_t pr_lwpid; char pr_sname; processorid_t pr_onpro; } lwpsinfo_t;
typedef struct cpuinfo { processorid_t cpu_id; } cpuinfo_t;

enum { PR_MODEL_ILP32 = 1, PR_MODEL_LP64 };

translator psinfo_t < struct __current *unused > {
    pr_pid = pid; pr_ppid = ppid; pr_pgid = __pgid; pr_sid = __sid;
    pr_uid = uid; pr_euid = __euid; pr_gid = gid; pr_egid = __egid;
    pr_fname = substr(execname, 0, 15);
    pr_psargs = substr(execargs, 0, 79);
    pr_zoneid = 0; pr_projid = 0; pr_taskid = 0;
    pr_dmodel = PR_MODEL_LP64;
};
translator lwpsinfo_t < struct __current *unused > { pr_lwpid = tid; pr_sname = 'O'; pr_onpro = cpu; };
translator cpuinfo_t < struct __current *unused > { cpu_id = cpu; };

inline psinfo_t *curpsinfo = xlate <psinfo_t *> ((struct __current *)0);
inline lwpsinfo_t *curlwpsinfo = xlate <lwpsinfo_t *> ((struct __current *)0);
inline cpuinfo_t *curcpu = xlate <cpuinfo_t *> ((struct __current *)0);

/* The arguments of the proc provider. These pointers only hold an id. */
translator psinfo_t < struct __process *p > {
    pr_pid = (long)p;
    pr_ppid = __process_number((long)p, "PPid:", 0);
    pr_pgid = __process_number((long)p, "NSpgid:", 0);
    pr_sid = __process_number((long)p, "NSsid:", 0);
    pr_uid = __process_number((long)p, "Uid:", 0); pr_euid = __process_number((long)p, "Uid:", 1);
    pr_gid = __process_number((long)p, "Gid:", 0); pr_egid = __process_number((long)p, "Gid:", 1);
    pr_fname = __process_words((long)p, 0);
    pr_psargs = substr(__process_words((long)p, 1), 0, 79);
    pr_zoneid = 0; pr_projid = 0; pr_taskid = 0;
    pr_dmodel = PR_MODEL_LP64;
};
translator lwpsinfo_t < struct __thread *t > { pr_lwpid = (long)t; };

inline psinfo_t *__process0 = xlate <psinfo_t *> ((struct __process *)arg0);
inline psinfo_t *__process1 = xlate <psinfo_t *> ((struct __process *)arg1);
inline lwpsinfo_t *__thread0 = xlate <lwpsinfo_t *> ((struct __thread *)arg0);
inline string __string0 = copyinstr(arg0);
inline int __int0 = arg0;
inline int __int2 = arg2;

enum { CLD_EXITED = 1, CLD_KILLED, CLD_DUMPED };

typedef struct fileinfo {
    string fi_name, fi_dirname, fi_pathname;
    offset_t fi_offset;
    string fi_fs, fi_mount;
    int fi_oflags;
} fileinfo_t;

translator fileinfo_t < struct __descriptor *d > {
    fi_name = basename(__file_path((long)d));
    fi_dirname = __file_path((long)d)[0] == '/' ? dirname(__file_path((long)d)) : "<none>";
    fi_pathname = __file_path((long)d);
    fi_offset = __file_offset((long)d);
    fi_fs = __file_system((long)d);
    fi_mount = __file_mount((long)d);
    fi_oflags = __file_flags((long)d);
};

inline fileinfo_t fds[int fd] = xlate <fileinfo_t> ((struct __descriptor *)fd);

enum {
    DTRACEFLT_UNKNOWN, DTRACEFLT_BADADDR, DTRACEFLT_BADALIGN, DTRACEFLT_ILLOP, DTRACEFLT_DIVZERO,
    DTRACEFLT_NOSCRATCH
};

/* These have Linux's values. */
enum { AF_UNIX = 1, AF_INET, AF_INET6 = 10 };
enum {
    SIGHUP = 1, SIGINT, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGUSR1,
    SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGSTKFLT, SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP,
    SIGTTIN, SIGTTOU, SIGURG, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGWINCH, SIGIO, SIGPWR, SIGSYS
};
enum {
    EPERM = 1, ENOENT, ESRCH, EINTR, EIO, ENXIO, E2BIG, ENOEXEC, EBADF, ECHILD, EAGAIN, ENOMEM,
    EACCES, EFAULT, ENOTBLK, EBUSY, EEXIST, EXDEV, ENODEV, ENOTDIR, EISDIR, EINVAL, ENFILE, EMFILE,
    ENOTTY, ETXTBSY, EFBIG, ENOSPC, ESPIPE, EROFS, EMLINK, EPIPE, EDOM, ERANGE, EDEADLK, ENAMETOOLONG,
    ENOLCK, ENOSYS, ENOTEMPTY, ELOOP, EWOULDBLOCK = EAGAIN, ENODATA = 61, ETIME, EOVERFLOW = 75,
    ENOTSOCK = 88, EDESTADDRREQ, EMSGSIZE, EPROTOTYPE, ENOPROTOOPT, EPROTONOSUPPORT,
    ESOCKTNOSUPPORT, EOPNOTSUPP, EPFNOSUPPORT, EAFNOSUPPORT, EADDRINUSE, EADDRNOTAVAIL, ENETDOWN,
    ENETUNREACH, ENETRESET, ECONNABORTED, ECONNRESET, ENOBUFS, EISCONN, ENOTCONN, ESHUTDOWN,
    ETOOMANYREFS, ETIMEDOUT, ECONNREFUSED, EHOSTDOWN, EHOSTUNREACH, EALREADY, EINPROGRESS, ESTALE,
    EDQUOT = 122, ECANCELED = 125
};
enum {
    O_RDONLY, O_WRONLY, O_RDWR, O_ACCMODE, O_CREAT = 0100, O_EXCL = 0200, O_NOCTTY = 0400,
    O_TRUNC = 01000, O_APPEND = 02000, O_NONBLOCK = 04000, O_DSYNC = 010000,
    O_DIRECTORY = 0200000, O_NOFOLLOW = 0400000, O_CLOEXEC = 02000000, O_SYNC = 04010000,
    AT_FDCWD = -100
};
