// An exception passes through frames, and its catcher goes on. A cancelled thread runs destructors.
// build: -O2 -pthread
#include <pthread.h>

#include <stdexcept>

#include "common.h"

static volatile long destroyed, sink;

FN void destroy()
{
    destroyed = destroyed + 1;
}
FN void tiny()
{
    sink = sink + 1;
}
FN void afterwards()
{
    sleep_ms(60);
}

struct Guard {
    ~Guard()
    {
        destroy();
    }
};

FN void thrower(int depth)
{
    Guard guard;
    if (!depth)
        throw std::runtime_error("thrown");
    thrower(depth - 1);
}

FN void catcher()
{
    for (int i = 0; i < 10; i++) {
        try {
            thrower(3);
        } catch (const std::exception &) {
            tiny();
        }
    }
    afterwards();
    AFTER();
}

static void (*volatile may_throw)() = tiny;

FN void busy()
{
    // NOLINTNEXTLINE(bugprone-*): this is the hazard
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    for (;;)
        may_throw();
}

FN void *victim(void *)
{
    Guard guard;
    busy();
    return nullptr;
}

FN void cancel()
{
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        long before = sink;
        pthread_create(&thread, nullptr, victim, nullptr);
        while (sink - before < 2000)
            sleep_ms(1);
        pthread_cancel(thread);
        pthread_join(thread, nullptr);
    }
    printf("destroyed %ld\n", destroyed);
}

SCENES(SCENE(catcher), SCENE(cancel))
