#include <cstdlib>

__attribute__((always_inline)) static inline long churn()
{
    volatile long value = 1;
    for (long i = 0; i < 100000000; i++)
        value = value * 3 + 1;
    return value;
}

char *password = std::getenv("HIDDEN initializer");
long table = churn(); // SHOWN

int main()
{
    return password != nullptr;
}
