#!/usr/sbin/dtrace -s
/*
 * The elapsed time in each library and in the executable, summed over threads, with a grand total.
 *
 *     calltime dtrace -s examples/library_time.d -c ./program
 *
 * At every entry and return, the time since the thread's last one goes to the module that was on
 * top of its stack. So each moment is counted once, and the rows add up to the total.
 */
#pragma D option quiet

self int depth;
self string module[int];
self uint64_t since;

pid$target:::entry,
pid$target:::return
/self->depth > 0/
{
    this->elapsed = timestamp - self->since;
    @time[self->module[self->depth]] = sum(this->elapsed);
    @total = sum(this->elapsed);
}

pid$target:::entry
{
    self->module[++self->depth] = probemod;
    self->since = timestamp;
}

pid$target:::return
/self->depth > 0/
{
    self->module[self->depth--] = NULL;
    self->since = timestamp;
}

END
{
    normalize(@time, 1000000);
    normalize(@total, 1000000);
    printf("%-32s %14s\n", "MODULE", "TIME(ms)");
    printa("%-32s %@14.3f\n", @time);
    printa("TOTAL                            %@14.3f\n", @total);
}
