#!/usr/sbin/dtrace -s
/*
 * The CPU time of each function of the executable, with and without its callees.
 *
 *     calltime dtrace -s examples/exclusive_cpu.d -c ./program
 *
 * Each depth of the stack has its own start time and its own sum of callees, so the exclusive time
 * is right under any nesting. Inclusive time is taken at a function's outermost call only, or
 * recursion would count it many times.
 */
#pragma D option quiet
#pragma D option aggsortrev

self int depth;
self int open[string];
self uint64_t start[int];
self uint64_t callees[int];

pid$target:a.out::entry
{
    self->depth++;
    self->open[probefunc]++;
    self->start[self->depth] = vtimestamp;
}

pid$target:a.out::return
/self->depth > 0/
{
    this->inclusive = vtimestamp - self->start[self->depth];
    @exclusive[probefunc] = sum(this->inclusive - self->callees[self->depth]);
    @inclusive[probefunc] = sum(--self->open[probefunc] == 0 ? this->inclusive : 0);
    @calls[probefunc] = count();

    self->start[self->depth] = 0;
    self->callees[self->depth] = 0;
    self->depth--;
    self->callees[self->depth] += this->inclusive;
}

END
{
    normalize(@exclusive, 1000000);
    normalize(@inclusive, 1000000);
    printf("%-32s %14s %14s %10s\n", "FUNCTION", "EXCLUSIVE(ms)", "INCLUSIVE(ms)", "CALLS");
    printa("%-32s %@14.3f %@14.3f %@10d\n", @exclusive, @inclusive, @calls);
}
