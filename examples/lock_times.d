#!/usr/sbin/dtrace -s
/*
 * For each mutex and read-write lock: how often it was taken, how long it was held, and how often
 * and how long threads waited for it. A lock that is a global variable is shown by its name.
 *
 *     calltime dtrace -s examples/lock_times.d -c ./program
 */
#pragma D option quiet

plockstat$target:::mutex-block,
plockstat$target:::rw-block
{
    self->blocked = timestamp;
}

plockstat$target:::mutex-blocked,
plockstat$target:::rw-blocked
/self->blocked/
{
    @waits[uaddr(arg0)] = count();
    @waited[uaddr(arg0)] = sum(timestamp - self->blocked);
    self->blocked = 0;
}

/* A thread may take a lock that it holds already. Only the outermost hold is timed. */
plockstat$target:::mutex-acquire,
plockstat$target:::rw-acquire
/self->holds[arg0]++ == 0/
{
    self->taken[arg0] = timestamp;
}

plockstat$target:::mutex-release,
plockstat$target:::rw-release
/self->holds[arg0] && --self->holds[arg0] == 0/
{
    @holds[uaddr(arg0)] = count();
    @held[uaddr(arg0)] = sum(timestamp - self->taken[arg0]);
    self->taken[arg0] = 0;
}

END
{
    normalize(@waited, 1000);
    normalize(@held, 1000);
    printf("%-40s %12s %10s %12s %10s\n", "LOCK", "WAITED(us)", "WAITS", "HELD(us)", "HOLDS");
    printa("%-40A %@12d %@10d %@12d %@10d\n", @waited, @waits, @held, @holds);
}
