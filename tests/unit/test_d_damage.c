/* The traced program can write anywhere in a script's observer memory. The command must survive
 * that. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "d/consumer/consumer.h"
#include "d/providers/providers.h"

enum {
    ROUNDS = 300,
    WRITES = 12,
    NEAR_WORDS = 48
};

static const char script[] =
    "BEGIN { table[rand() % 9, \"key\"] = \"value\"; self->text = \"text\";"
    "        @counts[self->text, usym(1)] = count(); @sizes[1] = lquantize(3, 0, 9);"
    "        printf(\"%s %d\", self->text, 1); ustack(); printa(@counts); }"
    "END { printf(\"intact\"); }";

static void scribble(GRand *random, void *start)
{
    uint64_t *word = (uint64_t *)start + g_rand_int_range(random, 0, NEAR_WORDS);
    uint64_t noise = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    *word = g_rand_boolean(random) ? noise >> g_rand_int_range(random, 0, 64)
                                   : *word ^ UINT64_C(1) << g_rand_int_range(random, 0, 64);
}

/* Leaves a firing's records and partials unread, damages them and the tables, and reads on. */
static void run_damaged(struct d_consumer *consumer, struct d_exec *exec, GRand *random)
{
    const struct d_probes *probes = consumer->output.probes;
    const struct script_program *head = d_program_head(exec->program);
    uint8_t *workspace = (uint8_t *)d_exec_workspace(exec, SCRIPT_COMMAND_SLOT);
    void *areas[] = {workspace,
                     workspace + head->partials,
                     workspace + head->ring,
                     exec->observer_memory + head->elements,
                     exec->observer_memory + head->element_buckets,
                     exec->observer_memory + head->threads,
                     &d_exec_counters(exec)->sequence};

    d_exec_fire(exec, probes->site_table->data, probes->begin);
    for (int i = 0; i < WRITES; i++)
        scribble(random, areas[g_rand_int_range(random, 0, G_N_ELEMENTS(areas))]);
    d_consumer_poll(consumer);
    d_consumer_fire(consumer, exec, probes->begin);
}

static void test_damage_is_counted_and_the_script_still_ends(void **state G_GNUC_UNUSED)
{
    struct d_source source = {"damage.d", script, sizeof script - 1, PART_NAME};
    struct d_request request = {.sources = &source,
                                .source_count = 1,
                                .arguments = (char *[]){"damage.d", NULL},
                                .options = d_options_default()};
    request.options.dynvarsize = 4096;
    request.options.bufsize = 4096;
    g_autoptr(d_program_t) program = d_compile(&request, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    struct d_probes *probes = d_probes_new(program);
    assert_true(d_providers_start(probes, NULL));
    size_t size = d_program_head(program)->observer_memory_size, length;
    uint64_t damaged = 0;

    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *text = NULL;
        FILE *output = open_memstream(&text, &length);
        void *observer_memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        struct d_consumer *consumer = d_consumer_new(program, probes, output);
        struct d_exec *exec = d_exec_new(program, observer_memory, getpid(), 0, NULL);
        g_ptr_array_add(consumer->execs, exec);

        run_damaged(consumer, exec, random);
        d_consumer_fire(consumer, exec, probes->end);
        assert_true(d_output_finish(&consumer->output, exec, NULL));
        damaged += consumer->damaged;
        d_consumer_free(consumer);
        fclose(output);
        assert_non_null(memmem(text, length, "intact", strlen("intact")));
        munmap(observer_memory, size);
    }
    assert_true(damaged > 0);
    d_probes_free(probes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_damage_is_counted_and_the_script_still_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
