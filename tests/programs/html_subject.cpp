// build: -O1 -g -fno-inline -pthread
// Something for every page of the HTML report: a hot loop, a second thread, a constructor, a sleep,
// and a name and a line that look like markup.
#include <pthread.h>
#include <unistd.h>

struct Key {
    long value;
};

static volatile long sink;

bool operator<(const Key &a, const Key &b)
{
    return a.value < b.value; // </script><img src=x onerror="document.title='run'"> & é
}

extern "C" {

void spin(long rounds)
{
    if (rounds < 0) {
        sink = getpid();
        sink = getppid();
        sink = getuid();
        sink = getgid();
        sink = geteuid();
        sink = getegid();
    }
    for (long i = 0; i < rounds; i++)
        sink = sink * 31 + i;
}

void compare_keys()
{
    for (long i = 0; i < 1000; i++)
        sink = Key{i} < Key{sink};
    spin(1000000);
}

void nap()
{
    usleep(100000);
}

void *worker(void *)
{
    spin(20000000);
    return nullptr;
}

__attribute__((constructor)) void warm_up()
{
    spin(2000000);
}
}

int main()
{
    pthread_t thread;
    pthread_create(&thread, nullptr, worker, nullptr);
    pthread_join(thread, nullptr);
    compare_keys();
    spin(40000000);
    nap();
}
