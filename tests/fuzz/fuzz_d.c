/*
 * Compiles any text as a D script. If it compiles, runs BEGIN and END twice, as machine code and in
 * the interpreter, and checks that both print the same.
 */
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "d/consumer/consumer.h"
#include "d/providers/providers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns the output. */
static GString *run(struct d_program *program, struct d_probes *probes)
{
    size_t size = d_program_head(program)->observer_memory_size, length;
    void *observer_memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct d_options options = program->options; /* setopt() changes them */
    g_autofree char *text = NULL;
    FILE *output = open_memstream(&text, &length);
    g_assert(observer_memory != MAP_FAILED && output);

    struct d_consumer *consumer = d_consumer_new(program, probes, output);
    struct d_exec *exec = d_exec_new(program, observer_memory, getpid(), 0, NULL);
    g_ptr_array_add(consumer->execs, exec);
    d_providers_exec_started(probes, exec);
    d_consumer_fire(consumer, exec, probes->begin);
    d_consumer_fire(consumer, exec, probes->end);
    d_output_finish(&consumer->output, exec, NULL);

    d_consumer_free(consumer);
    fclose(output);
    munmap(observer_memory, size);
    program->options = options;
    return g_string_new_len(text, (gssize)length);
}

/* Records show the processor. */
static void stay_on_this_processor(void)
{
    cpu_set_t processors;
    CPU_ZERO(&processors);
    CPU_SET(sched_getcpu(), &processors);
    sched_setaffinity(0, sizeof processors, &processors);
}

static void run_both_ways(struct d_program *program, struct d_probes *probes, const char *text)
{
    stay_on_this_processor();
    g_autoptr(GString) compiled = run(program, probes);
    void *native = g_steal_pointer(&program->native);
    g_autoptr(GString) interpreted = run(program, probes);
    program->native = native;
    g_assert(g_string_equal(compiled, interpreted) || strstr(text, "timestamp") ||
             strstr(text, "rand") || strstr(text, "__process"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, size);
    struct d_source source = {"fuzz.d", text->str, text->len, PART_NAME};
    struct d_request request = {.sources = &source,
                                .source_count = 1,
                                .arguments = (char *[]){"fuzz.d", "7", "word", NULL},
                                .options = d_options_default()};
    request.options.argref = request.options.zdefs = true;

    g_autoptr(d_program_t) program = d_compile(&request, NULL);
    if (!program || program->is_destructive)
        return 0;
    struct d_probes *probes = d_probes_new(program);
    if (d_providers_start(probes, NULL))
        run_both_ways(program, probes, text->str);
    d_probes_free(probes);
    return 0;
}
