/* What a script can learn about processes and descriptors, which is mostly read from /proc. */
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/system_call.h"
#include "arch/guest.h"
#include "d/vm/vm.h"

enum {
    PATH_BYTES_IN_PROC = 64,
    STATUS_BYTES = 4096,
    ANCESTOR_LIMIT = 256
};

static void join_path(char *path, const char *prefix, uint32_t number, const char *suffix)
{
    char digits[10];
    size_t length = strlen(prefix), count = 0;
    memcpy(path, prefix, length + 1);
    do
        digits[count++] = '0' + number % 10;
    while (number /= 10);
    while (count)
        path[length++] = digits[--count];
    memcpy(path + length, suffix, strlen(suffix) + 1);
}

/* The start of a file of /proc/PID, in scratch memory. It is empty if the process has gone. */
static struct text read_process_file(struct vm *vm, uint32_t pid, const char *suffix, size_t limit)
{
    char path[PATH_BYTES_IN_PROC], *bytes = vm_allocate(vm, limit);
    join_path(path, "/proc/", pid, suffix);
    long file = bytes ? system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return (struct text){"", 0};
    long length = system_call(SYS_read, file, bytes, limit);
    system_call(SYS_close, file);
    return (struct text){bytes, length < 0 ? 0 : length};
}

/* A line of the file is a label and numbers, each after a tab. */
static int64_t find_number(struct text status, struct text label, uint64_t column)
{
    const char *at = status.bytes, *end = at + status.length;
    while (at + 1 + label.length < end &&
           (*at != '\n' || memcmp(at + 1, label.bytes, label.length) != 0))
        at++;
    if (at + 1 + label.length >= end)
        return -1;
    for (uint64_t tabs = 0; at < end && tabs <= column; at++)
        tabs += *at == '\t';
    uint64_t number = 0;
    for (; at < end && *at >= '0' && *at <= '9'; at++)
        number = number * 10 + (*at - '0');
    return number;
}

int64_t vm_process_number(struct vm *vm, uint32_t pid, struct text label, uint64_t column)
{
    uint64_t mark = vm->scratch_next;
    int64_t number =
        find_number(read_process_file(vm, pid, "/status", STATUS_BYTES), label, column);
    vm->scratch_next = mark;
    return number;
}

bool vm_is_progeny(struct vm *vm, int64_t ancestor)
{
    int64_t pid = vm->firing->pid;
    for (int depth = 0; pid > 0 && pid != ancestor && depth < ANCESTOR_LIMIT; depth++)
        pid = !depth && vm->firing->place == FIRED_BY_PROXY
                  ? vm->thread->parent_pid
                  : vm_process_number(vm, pid, (struct text){"PPid:", 5}, 0);
    return pid == ancestor;
}

/* Each word ends in a NUL, or the only one in a newline. No control character is passed on. */
uint64_t vm_process_words(struct vm *vm, uint32_t pid, bool with_arguments)
{
    struct text text =
        read_process_file(vm, pid, with_arguments ? "/cmdline" : "/comm", vm->program->string_size);
    text.length -= text.length > 0;
    for (char *at = (char *)text.bytes; at < text.bytes + text.length; at++)
        *at = !*at ? ' ' : (uint8_t)*at < ' ' || *at == 0x7f ? '?' : *at;
    return vm_string(vm, text);
}

static struct text text_of(const char *text)
{
    return (struct text){text, strlen(text)};
}

/* It has room for a NUL. */
static struct text path_of(struct vm *vm, int fd)
{
    char link[PATH_BYTES_IN_PROC], *path = vm_allocate(vm, PATH_MAX + 1);
    join_path(link, "/proc/thread-self/fd/", fd, "");
    long length = !path            ? -1
                  : fd == AT_FDCWD ? system_call(SYS_getcwd, path, PATH_MAX) - 1
                                   : system_call(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX);
    return length > 0 ? (struct text){path, length} : text_of("<none>");
}

static bool is_on_device(char *path, size_t length, dev_t device)
{
    struct stat status = {0};
    char kept = path[length];
    path[length] = '\0';
    bool is_on =
        system_call(SYS_newfstatat, AT_FDCWD, path, &status) == 0 && status.st_dev == device;
    path[length] = kept;
    return is_on;
}

/* The shortest start of the path that is on the file's own device. */
static struct text mount_point_of(struct vm *vm, int fd)
{
    struct text path = path_of(vm, fd);
    struct stat status = {0};
    if (*path.bytes != '/' || system_call(SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH) < 0)
        return text_of("<none>");
    size_t length = 1;
    while (length < path.length && ((length > 1 && path.bytes[length] != '/') ||
                                    !is_on_device((char *)path.bytes, length, status.st_dev)))
        length++;
    return (struct text){path.bytes, length};
}

static struct text file_system_of(int fd)
{
    static const struct {
        uint32_t magic;
        char name[12];
    } kinds[] = {
        {ANON_INODE_FS_MAGIC, "anon_inode"},
        {BTRFS_SUPER_MAGIC, "btrfs"},
        {CGROUP2_SUPER_MAGIC, "cgroup2"},
        {DEVPTS_SUPER_MAGIC, "devpts"},
        {EXT4_SUPER_MAGIC, "ext4"},
        {NFS_SUPER_MAGIC, "nfs"},
        {OVERLAYFS_SUPER_MAGIC, "overlay"},
        {PIPEFS_MAGIC, "pipefs"},
        {PROC_SUPER_MAGIC, "proc"},
        {SOCKFS_MAGIC, "sockfs"},
        {SQUASHFS_MAGIC, "squashfs"},
        {SYSFS_MAGIC, "sysfs"},
        {TMPFS_MAGIC, "tmpfs"},
        {XFS_SUPER_MAGIC, "xfs"},
    };
    struct statfs status = {0};
    if (system_call(SYS_fstatfs, fd, &status) < 0)
        return text_of("<none>");
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].magic == (uint32_t)status.f_type)
            return text_of(kinds[i].name);
    return text_of("<unknown>");
}

static uint64_t or_zero(long result)
{
    return result < 0 ? 0 : result;
}

uint64_t vm_describe_file(struct vm *vm, enum script_subroutine question, int fd)
{
    /* The command's descriptors are not the target's, and neither are those of a proxy. */
    if (vm->in_command || vm->firing->place == FIRED_BY_PROXY)
        fd = -1;
    if (question == CALL_FILE_OFFSET)
        return or_zero(system_call(SYS_lseek, fd, 0, SEEK_CUR));
    if (question == CALL_FILE_FLAGS)
        return or_zero(system_call(SYS_fcntl, fd, F_GETFL));

    uint64_t mark = vm->scratch_next;
    struct text text = question == CALL_FILE_PATH    ? path_of(vm, fd)
                       : question == CALL_FILE_MOUNT ? mount_point_of(vm, fd)
                                                     : file_system_of(fd);
    vm->scratch_next = mark;
    return vm_join(vm, text, (struct text){"", 0});
}
