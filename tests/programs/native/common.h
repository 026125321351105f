/* What the programs that the recorder's tests profile have in common. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, optnone))
#else
#define KEEP __attribute__((noipa))
#endif
#ifdef __cplusplus
#define FN extern "C" KEEP
#else
#define FN KEEP
#endif
#define INLINE static inline __attribute__((always_inline, unused))

/* After a call, keeps it from being a tail call. */
#define AFTER() __asm__ volatile("")

INLINE long clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

INLINE void count_to(long steps)
{
    for (long i = 0; i < steps; i++)
        __asm__ volatile("");
}

/* Uses this much CPU time, nearly all of it in the calling function. */
INLINE void spin_ms(long ms)
{
    for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        count_to(300000);
}

INLINE void sleep_ms(long ms)
{
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    if (nanosleep(&left, NULL) != 0)
        abort();
}

struct scene {
    const char *name;
    void (*play)(void);
};

/* A main that plays the scene named by its first argument. */
#define SCENES(...)                                                                                \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct scene scenes[] = {__VA_ARGS__};                                        \
        arguments = argv;                                                                          \
        for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {                  \
            if (!strcmp(argv[1], scenes[i].name)) {                                                \
                scenes[i].play();                                                                  \
                return 0;                                                                          \
            }                                                                                      \
        }                                                                                          \
        return 2;                                                                                  \
    }
#define SCENE(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }

static char **arguments __attribute__((unused));
