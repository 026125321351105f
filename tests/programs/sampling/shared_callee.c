/* Two inlined functions call the same one, for 200 ms and for 50 ms. */
#include <unistd.h>

__attribute__((always_inline)) static inline void long_nap(void)
{
    usleep(200000);
}

__attribute__((always_inline)) static inline void short_nap(void)
{
    usleep(50000);
}

int main(void)
{
    long_nap();
    short_nap();
}
