// Each function prints its name and how long it was off the processor.
// build: -O2 -pthread -std=c++20
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <future>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define FN __attribute__((noipa))

constexpr std::chrono::milliseconds HOLD{100};

static long read_clock(clockid_t clock)
{
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

struct Clocked {
    const char *name;
    long before = off_cpu();

    static long off_cpu()
    {
        return read_clock(CLOCK_MONOTONIC) - read_clock(CLOCK_THREAD_CPUTIME_ID);
    }
    ~Clocked()
    {
        std::printf("%s() %ld\n", name, off_cpu() - before);
    }
};

static std::mutex table_lock;
static std::shared_mutex index_lock;
static std::condition_variable work_ready;
static std::binary_semaphore started{0};
static int channel[2];

FN void dawdle()
{
    started.release();
    std::this_thread::sleep_for(HOLD);
}

FN void rebuild_table()
{
    std::lock_guard guard{table_lock};
    dawdle();
}

FN void look_up()
{
    Clocked clocked{__func__};
    std::lock_guard guard{table_lock};
}

FN void write_index()
{
    std::unique_lock guard{index_lock};
    dawdle();
}

FN void read_index()
{
    Clocked clocked{__func__};
    std::shared_lock guard{index_lock};
}

FN void produce()
{
    dawdle();
    (void)!write(channel[1], "x", 1);
}

FN void read_pipe()
{
    std::ifstream input{"/dev/fd/" + std::to_string(channel[0])};
    Clocked clocked{__func__};
    input.get();
}

FN void nap()
{
    Clocked clocked{__func__};
    std::this_thread::sleep_for(HOLD);
}

FN void await_result()
{
    std::promise<void> result;
    std::jthread job{[&] { std::this_thread::sleep_for(HOLD), result.set_value(); }};
    Clocked clocked{__func__};
    result.get_future().get();
}

FN void wait_for_work()
{
    std::unique_lock guard{table_lock};
    Clocked clocked{__func__};
    work_ready.wait_for(guard, HOLD);
}

FN void touch_pages()
{
    std::vector<void *> pages;
    for (auto &file : std::filesystem::directory_iterator{"pages"})
        pages.push_back(
            mmap(nullptr, 1, PROT_READ, MAP_SHARED, open(file.path().c_str(), O_RDONLY), 0));
    Clocked clocked{__func__};
    for (void *page : pages)
        *static_cast<volatile char *>(page);
}

FN void spin()
{
    Clocked clocked{__func__};
    for (long steps = 0; steps < 200000000; steps++)
        asm volatile("");
}

static void against(void (*other)(), void (*waiter)())
{
    std::jthread thread{other};
    started.acquire();
    waiter();
}

int main(int argc, char **)
{
    if (argc > 1) {
        touch_pages();
        spin();
    } else if (pipe(channel) == 0) {
        against(rebuild_table, look_up);
        against(write_index, read_index);
        against(produce, read_pipe);
        nap();
        await_result();
        wait_for_work();
    }
}
