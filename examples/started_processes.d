#!/usr/sbin/dtrace -s
/*
 * Each process of a command as it ends, with its parent, how long it lived and its exit status.
 *
 *     calltime dtrace -s examples/started_processes.d -c ./program
 */
#pragma D option quiet
#pragma D option strsize=1024

BEGIN
{
    printf("%7s %7s %9s %6s %s\n", "PID", "PPID", "TIME(ms)", "STATUS", "COMMAND");
    started[$target] = timestamp;
}

proc:::create
{
    started[args[0]->pr_pid] = timestamp;
}

syscall::exit_group:entry
{
    status[pid] = arg0 & 255;
}

proc:::exit
{
    printf("%7d %7d %9d %6s %s\n", pid, ppid, (timestamp - started[pid]) / 1000000,
        args[0] == CLD_EXITED ? lltostr(status[pid]) : "killed", execargs);
    started[pid] = 0;
    status[pid] = 0;
}
