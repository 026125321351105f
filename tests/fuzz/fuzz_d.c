/* Compiles any text as a D script. If it compiles, runs BEGIN and END and prints what they trace.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "d/consumer/consumer.h"
#include "d/providers/providers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void run(struct d_program *program, struct d_probes *probes)
{
    size_t size = d_program_head(program)->observer_memory_size;
    void *observer_memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    FILE *output = fopen("/dev/null", "we");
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
        run(program, probes);
    d_probes_free(probes);
    return 0;
}
