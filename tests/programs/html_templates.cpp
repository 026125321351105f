// build: -O2 -g
// A function with a long disassembly that is mostly inlined templates, and calls into libraries.
#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <vector>

static char from[4096], to[4096];
static volatile size_t size = 100;

template <int Copies>
static inline __attribute__((always_inline)) void count_words(std::map<std::string, long> &counts,
                                                              const std::vector<std::string> &words)
{
    for (const std::string &word : words)
        counts[word] += Copies;
    if constexpr (Copies > 1)
        count_words<Copies - 1>(counts, words);
}

extern "C" __attribute__((noipa, flatten)) long tally(std::vector<std::string> &words)
{
    std::map<std::string, long> counts;
    count_words<6>(counts, words); // @count
    std::memcpy(to, from, size);
    return (long)counts.size() + to[0];
}

int main()
{
    std::vector<std::string> words;
    for (int i = 0; i < 2000; i++)
        words.push_back(std::to_string(i * 7919 % 1000));
    long total = 0;
    for (int i = 0; i < 150; i++)
        total += tally(words);
    return total == 0;
}
