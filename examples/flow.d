#!/usr/sbin/dtrace -s
/*
 * Each call and return below one function, indented, with the time that each call took.
 *
 *     calltime dtrace -s examples/flow.d -c ./program main
 */
#pragma D option quiet

self int depth;

pid$target:a.out::entry
/self->depth > 0 || probefunc == $$1/
{
    printf("%7d %*s-> %s\n", tid, 2 * self->depth, "", probefunc);
    self->start[++self->depth] = timestamp;
}

pid$target:a.out::return
/self->depth > 0/
{
    this->elapsed = timestamp - self->start[self->depth];
    self->start[self->depth--] = 0;
    printf("%7d %*s<- %s (%d ns)\n", tid, 2 * self->depth, "", probefunc, this->elapsed);
}
