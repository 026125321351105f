#include "process/permissions.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "process/procfs.h"

bool permissions_exec_gains_privileges(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getegid()) ||
           (geteuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

char *permissions_ptrace_advice(pid_t pid, int code)
{
    g_autofree char *scope = NULL;
    int64_t tracer = procfs_status(pid, "TracerPid"), owner = procfs_status(pid, "Uid");
    g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL);

    if (code == ESRCH || owner < 0)
        return g_strdup("there is no such process; `ps -e` lists those that run");
    if (code == EBUSY)
        return g_strdup(
            "one of its threads never came to a place where its code can be changed; try again");
    if (tracer > 0)
        return g_strdup_printf(
            "it is already traced by process %d; detach that debugger or tracer first",
            (int)tracer);
    if (owner != getuid() && geteuid() != 0)
        return g_strdup_printf("it belongs to user %d; run calltime as that user or as root",
                               (int)owner);
    if (scope && scope[0] == '3')
        return g_strdup("Yama's kernel.yama.ptrace_scope is 3, which forbids ptrace until the next "
                        "boot; set it lower in /etc/sysctl.d/ and reboot");
    if (scope && scope[0] != '0')
        return g_strdup_printf(
            "Yama's kernel.yama.ptrace_scope is %c; run calltime as root, %sor run "
            "`sudo sysctl kernel.yama.ptrace_scope=0`",
            scope[0], scope[0] == '1' ? "start the program with `calltime --`, " : "");
    return g_strdup_printf(
        "ptrace is refused (%s); run calltime as root, and in a container add the "
        "SYS_PTRACE capability",
        g_strerror(code));
}
