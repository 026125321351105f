#pragma once

static inline unsigned long stir(unsigned long value)
{
    return (value * 6364136223846793005UL + 1) % (value | 1000003); /* @stir */
}

static inline unsigned long stir_twice(unsigned long value)
{
    return stir(stir(value)); /* @stir_twice */
}
