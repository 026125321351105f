#!/usr/sbin/dtrace -s
/*
 * Each file that a program or its descendants try to open. A file that was opened has its full
 * path, and one that was not has the name that the program gave.
 *
 *     calltime dtrace -s examples/opened_files.d -c ./program
 */
#pragma D option quiet
#pragma D option strsize=1024

BEGIN
{
    printf("%7s %-16s %4s %5s %s\n", "PID", "PROGRAM", "FD", "ERRNO", "PATH");
}

syscall::open:entry, syscall::creat:entry
{
    self->name = arg0;
}

syscall::openat:entry, syscall::openat2:entry
{
    self->name = arg1;
}

syscall::open:return, syscall::creat:return, syscall::openat:return, syscall::openat2:return
/self->name/
{
    printf("%7d %-16s %4d %5d %s\n", pid, execname, arg0, errno,
        errno ? copyinstr(self->name) : fds[arg0].fi_pathname);
    self->name = 0;
}
