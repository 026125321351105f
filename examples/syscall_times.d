#!/usr/sbin/dtrace -s
/*
 * The number of each system call, how many failed, and the time that they took, waiting included.
 *
 *     calltime dtrace -s examples/syscall_times.d -c ./program
 */
#pragma D option quiet
#pragma D option aggsortpos=2
#pragma D option aggsortrev

syscall:::entry
{
    @calls[probefunc] = count();
    self->start = timestamp;
}

syscall:::return
/self->start/
{
    this->ns = timestamp - self->start;
    self->start = 0;
    @errors[probefunc] = sum(errno != 0);
    @total[probefunc] = sum(this->ns);
    @mean[probefunc] = avg(this->ns);
    @longest[probefunc] = max(this->ns);
}

END
{
    normalize(@total, 1000);
    normalize(@mean, 1000);
    normalize(@longest, 1000);
    printf("%-24s %9s %7s %12s %12s %12s\n", "SYSCALL", "CALLS", "ERRORS", "TOTAL(us)", "MEAN(us)",
        "MAX(us)");
    printa("%-24s %@9d %@7d %@12d %@12.1f %@12.1f\n", @calls, @errors, @total, @mean, @longest);
}
