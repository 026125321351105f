#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

/* Adapters are not libraries of the tool, so the source is included. */
#include "runtimes/key_table.c" /* NOLINT(bugprone-suspicious-include) */

enum {
    KEYS = 2000,
    STEPS = 200000
};

static struct key key_for(unsigned number)
{
    return (struct key){0x7f0000000000 + number / 4 * 40, number % 2, number / 2 % 2};
}

static void agrees_with_an_array(void **state)
{
    (void)state;
    static uint32_t expected[KEYS];
    struct key_table table = {0};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t count = 0;

    for (uint32_t step = 1; step <= STEPS; step++) {
        unsigned number = g_rand_int_range(random, 0, KEYS);
        struct key_slot *slot = key_table_find(&table, key_for(number));
        assert_int_equal(slot ? slot->function : 0, expected[number]);
        if (slot && g_rand_boolean(random)) {
            key_table_remove(&table, slot);
            expected[number] = 0;
            count--;
        } else {
            count += !slot;
            slot = key_table_add(&table, key_for(number));
            assert_int_equal(slot->function, expected[number]);
            slot->function = expected[number] = step;
        }
        assert_int_equal(table.count, count);
    }

    key_table_clear(&table, NULL);
    for (unsigned number = 0; number < KEYS; number++)
        assert_null(key_table_find(&table, key_for(number)));
    free(table.slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
