#include <cstdlib>

static char *password = std::getenv("HIDDEN initializer");

static inline long roll(long n)
{
    return std::rand() % 7 * n; // SHOWN
}

const char *token = "HIDDEN global";
static char *key = std::getenv("HIDDEN second initializer");

char *unused()
{
    return std::getenv("HIDDEN in a function that never runs");
}

int main(int argc, char **argv) // SHOWN
{
    // SHOWN comment
    long sum = roll(std::atol(argv[argc - 1]));
    return sum || password || key; // SHOWN
}
const char *last = "HIDDEN after a function";
