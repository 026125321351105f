// build: -O1 -g -fno-inline -pthread
// Spends its time in the standard library's templates, beside a thread that only waits.
#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

static std::mutex mutex;
static std::condition_variable finished;
static bool done;

static void wait_for_the_end()
{
    std::unique_lock<std::mutex> lock(mutex);
    while (!done)
        finished.wait(lock);
}

void rank_words(const std::vector<std::string> &words)
{
    for (int round = 0; round < 8; round++) {
        std::vector<std::string> copy = words;
        std::sort(copy.begin(), copy.end());
    }
}

int main()
{
    std::thread waiter(wait_for_the_end);
    std::vector<std::string> words;
    for (unsigned i = 0; i < 5000; i++)
        words.push_back(std::to_string(i * 2654435761U));
    rank_words(words);
    std::quick_exit(0); // A join would make this thread wait too.
}
