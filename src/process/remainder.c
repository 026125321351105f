#include "process/remainder.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "arch/interrupted.h"
#include "process/peek.h"
#include "process/procfs.h"
#include "segment/pages.h"

enum {
    /* The kernel's MAX_RW_COUNT: no call transfers more. */
    MAX_TRANSFER_BYTES = 0x7ffff000,
    /* The finisher lies this far before the end of a mapping, clear of process/tracee.h's gadget.
     */
    FINISHER_FROM_END = 2 * CPU_MAX_GADGET_BYTES + CPU_MAX_FINISHER_BYTES
};

/* The cases in which a call transfers everything that it was asked to. */
enum whole_when {
    ALWAYS,
    OUTPUT_BLOCKS,     /* to a pipe, socket or terminal in blocking mode */
    INPUT_ENDLESS,     /* from /dev/zero, /dev/urandom and their like */
    STREAM_WAITALL,    /* from a stream socket, with MSG_WAITALL */
    OUTPUT_IS_NO_PIPE, /* sendfile */
};

enum layout {
    BUFFER,
    IOVEC,
    MSGHDR
};

/* Arguments are counted from 1, and 0 is none. */
static const struct transfer {
    uint64_t number;
    enum whole_when when;
    enum layout layout;
    uint8_t buffer, length, flags;
    uint8_t stride;  /* the bytes of the buffer for each unit of the result */
    uint64_t scalar; /* the call that does the same with a single buffer */
} transfers[] = {
    {SYS_write, OUTPUT_BLOCKS, BUFFER, 2, 3, 0, 1, 0},
    {SYS_writev, OUTPUT_BLOCKS, IOVEC, 2, 3, 0, 1, SYS_write},
    {SYS_sendto, OUTPUT_BLOCKS, BUFFER, 2, 3, 4, 1, 0},
    {SYS_sendmsg, OUTPUT_BLOCKS, MSGHDR, 2, 0, 3, 1, SYS_sendto},
    {SYS_sendmmsg, OUTPUT_BLOCKS, BUFFER, 2, 3, 4, sizeof(struct mmsghdr), 0},
    {SYS_read, INPUT_ENDLESS, BUFFER, 2, 3, 0, 1, 0},
    {SYS_pread64, INPUT_ENDLESS, BUFFER, 2, 3, 0, 1, 0},
    {SYS_readv, INPUT_ENDLESS, IOVEC, 2, 3, 0, 1, SYS_read},
    {SYS_preadv, INPUT_ENDLESS, IOVEC, 2, 3, 0, 1, SYS_read},
    {SYS_recvfrom, STREAM_WAITALL, BUFFER, 2, 3, 4, 1, 0},
    {SYS_recvmsg, STREAM_WAITALL, MSGHDR, 2, 0, 3, 1, SYS_recvfrom},
    {SYS_getrandom, ALWAYS, BUFFER, 1, 2, 0, 1, 0},
    {SYS_sendfile, OUTPUT_IS_NO_PIPE, BUFFER, 0, 4, 0, 0, 0},
    {SYS_copy_file_range, ALWAYS, BUFFER, 0, 5, 0, 0, 0},
};

static const struct transfer *find_transfer(uint64_t number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(transfers); i++)
        if (transfers[i].number == number)
            return &transfers[i];
    return NULL;
}

static bool blocks(pid_t tid, int fd, uint64_t flags)
{
    g_autofree char *name = g_strdup_printf("fdinfo/%d", fd);
    g_autofree char *text = procfs_read(tid, name, NULL);
    const char *line = text ? strstr(text, "flags:") : NULL;
    return line && !(flags & MSG_DONTWAIT) &&
           !(g_ascii_strtoull(line + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static bool is_stream_socket(const char *path)
{
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || !strcmp(protocol, "UNIX-STREAM");
}

static bool would_be_whole(pid_t tid, const struct transfer *transfer, const uint64_t words[7])
{
    int fd = (int)words[1];
    uint64_t flags = transfer->flags ? words[transfer->flags] : 0;
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", tid, fd);
    struct stat file;
    switch (transfer->when) {
    case OUTPUT_BLOCKS:
        /* A write to a regular file ends early only at a limit, where one more would be fatal. */
        return blocks(tid, fd, flags) && stat(path, &file) == 0 && !S_ISREG(file.st_mode) &&
               !S_ISBLK(file.st_mode);
    case INPUT_ENDLESS:
        return stat(path, &file) == 0 && S_ISCHR(file.st_mode) &&
               major(file.st_rdev) == MEM_MAJOR &&
               minor(file.st_rdev) <= 9; /* /dev/kmsg, at 11, gives a record at a time. */
    case STREAM_WAITALL:
        return (flags & (MSG_WAITALL | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) == MSG_WAITALL &&
               blocks(tid, fd, flags) && is_stream_socket(path);
    case OUTPUT_IS_NO_PIPE:
        return blocks(tid, fd, 0) && stat(path, &file) == 0 && !S_ISFIFO(file.st_mode);
    default:
        return true;
    }
}

/* A signal that has a handler would have ended the call early anyway. */
static bool handler_is_due(pid_t tid)
{
    uint64_t pending = procfs_signals(tid, "SigPnd") | procfs_signals(tid, "ShdPnd");
    return pending && pending & ~procfs_signals(tid, "SigBlk") & procfs_signals(tid, "SigCgt");
}

/* These two take `count` off the front of the remainder, and return whether anything is left. */
static bool advance_buffer(const struct transfer *transfer, struct remainder *rest, uint64_t count)
{
    uint64_t *length = &rest->words[transfer->length];
    *length = MIN(*length, MAX_TRANSFER_BYTES - rest->done);
    if (count >= *length)
        return false;
    *length -= count;
    if (transfer->buffer)
        rest->words[transfer->buffer] += count * transfer->stride;
    rest->done += count;
    return true;
}

static bool advance_vector(pid_t tid, const struct transfer *transfer, struct remainder *rest,
                           uint64_t count)
{
    struct msghdr message = {.msg_iov = (void *)rest->words[2], .msg_iovlen = rest->words[3]};
    struct iovec buffers[IOV_MAX];
    if ((transfer->layout == MSGHDR && !peek(tid, rest->words[2], &message, sizeof message)) ||
        message.msg_iovlen > IOV_MAX ||
        !peek(tid, (uint64_t)message.msg_iov, buffers, message.msg_iovlen * sizeof *buffers))
        return false;
    /* Control data that was received marks a boundary, at which even MSG_WAITALL ends. */
    if (transfer->when == STREAM_WAITALL && message.msg_controllen)
        return false;
    uint64_t skipped = count;
    size_t i = 0;
    for (; i < message.msg_iovlen && skipped >= buffers[i].iov_len; i++)
        skipped -= buffers[i].iov_len;
    if (i == message.msg_iovlen)
        return false;
    *rest = (struct remainder){
        .words = {transfer->scalar, rest->words[1], (uint64_t)buffers[i].iov_base + skipped,
                  buffers[i].iov_len - skipped, transfer->flags ? rest->words[transfer->flags] : 0},
        .done = count,
        .iov = (uint64_t)(message.msg_iov + i + 1),
        .iov_end = (uint64_t)(message.msg_iov + message.msg_iovlen),
    };
    return true;
}

static bool is_finisher(pid_t tid, uint64_t address)
{
    uint8_t code[CPU_MAX_FINISHER_BYTES];
    return peek(tid, address, code, cpu_finisher_bytes) &&
           !memcmp(code, cpu_finisher, cpu_finisher_bytes);
}

static bool is_in_finisher(pid_t tid, const cpu_registers_t *registers)
{
    return cpu_may_be_in_finisher(registers) &&
           is_finisher(tid, cpu_pc(registers) - cpu_finisher_return);
}

static uint64_t install_in(pid_t tid, const struct vma *vma)
{
    static const uint8_t zeros[2 * CPU_MAX_FINISHER_BYTES];
    uint8_t found[sizeof zeros];
    uint64_t address = vma->end - FINISHER_FROM_END;
    return is_finisher(tid, address) ||
                   (peek(tid, address - CPU_MAX_FINISHER_BYTES, found, sizeof found) &&
                    !memcmp(found, zeros, sizeof zeros) &&
                    poke_code(tid, address, cpu_finisher, cpu_finisher_bytes))
               ? address
               : 0;
}

/* The vDSO is never unmapped, and neither is the code that the thread will return to. */
static uint64_t install_finisher(pid_t tid, uint64_t pc)
{
    g_autoptr(GArray) vmas = procfs_vmas(tid);
    uint64_t address = 0;
    for (int choice = 0; choice < 3; choice++) {
        for (guint i = 0; i < vmas->len && !address; i++) {
            const struct vma *vma = &g_array_index(vmas, struct vma, i);
            bool is_code = vma->executable && !vma->writable && !vma->shared && vma->inode;
            if (choice == 0 ? !strcmp(vma->path, "[vdso]")
                            : is_code && (choice == 2 || (vma->start <= pc && pc < vma->end)))
                address = install_in(tid, vma);
        }
    }
    return address;
}

/* io_uring_enter returns the number submitted even if its wait for completions was interrupted. */
static bool plan_io_uring_wait(struct remainder *rest, uint64_t submitted)
{
    const uint64_t wanted = (uint32_t)rest->words[3], get_events = rest->words[4] & 1;
    bool waited = get_events && wanted && submitted == (uint32_t)rest->words[2];
    rest->words[2] = 0;
    rest->done = submitted;
    return waited;
}

static bool plan(pid_t tid, struct remainder *rest, uint64_t count)
{
    const struct remainder call = *rest;
    if (call.words[0] == SYS_io_uring_enter)
        return plan_io_uring_wait(rest, count);
    const struct transfer *transfer = find_transfer(call.words[0]);
    return transfer &&
           (transfer->layout == BUFFER ? advance_buffer(transfer, rest, count)
                                       : advance_vector(tid, transfer, rest, count)) &&
           would_be_whole(tid, transfer, call.words);
}

bool remainder_arrange(pid_t tid, cpu_registers_t *registers)
{
    struct remainder rest = {0};
    int64_t count = cpu_syscall_result(registers);
    if (count <= 0 || !cpu_interrupted_syscall(registers, rest.words))
        return false;
    bool again = is_in_finisher(tid, registers);
    if (again)
        cpu_get_remainder(registers, &rest);
    if (!plan(tid, &rest, (uint64_t)count) || handler_is_due(tid))
        return false;

    cpu_registers_t changed = *registers;
    uint64_t finisher = cpu_pc(registers) - cpu_finisher_return;
    if (!again) {
        uint64_t frame[CPU_FINISHER_FRAME_WORDS];
        cpu_enter_finisher(&changed, frame);
        finisher = install_finisher(tid, cpu_pc(registers));
        if (!finisher || !poke(tid, cpu_sp(&changed), frame, sizeof frame))
            return false;
    }
    cpu_set_remainder(&changed, &rest, finisher);
    *registers = changed;
    return true;
}

void remainder_see_through(pid_t tid, cpu_registers_t *registers)
{
    uint64_t frame[CPU_FINISHER_FRAME_WORDS];
    if (is_in_finisher(tid, registers) && peek(tid, cpu_sp(registers), frame, sizeof frame))
        cpu_leave_finisher(registers, frame);
}

bool remainder_see_before(pid_t tid, cpu_registers_t *registers)
{
    uint64_t frame[CPU_FINISHER_FRAME_WORDS], pc = cpu_pc(registers);
    uint64_t finisher = whole_pages(pc) - FINISHER_FROM_END;
    if (pc - finisher >= cpu_finisher_return || !is_finisher(tid, finisher) ||
        !peek(tid, cpu_sp(registers), frame, sizeof frame))
        return false;
    cpu_leave_finisher(registers, frame);
    cpu_set_pc(registers, cpu_pc(registers) - cpu_syscall_bytes);
    return true;
}

bool remainder_lies_before(pid_t tid, uint64_t end)
{
    return is_finisher(tid, end - FINISHER_FROM_END);
}
