/* Compiles any text as a D script. If it compiles, runs BEGIN and END and prints what they trace.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "d/consumer/consumer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void run(struct d_program *program, struct d_probes *probes)
{
    size_t size = d_program_head(program)->observer_memory_size;
    void *region = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    FILE *output = fopen("/dev/null", "we");
    g_assert(region != MAP_FAILED && output);

    struct d_consumer *consumer = d_consumer_new(program, probes, output);
    struct d_image *image = d_image_new(program, region, getpid(), 0, NULL);
    g_ptr_array_add(consumer->images, image);
    d_probes_add_image(probes, image);
    d_consumer_fire(consumer, image, probes->begin);
    d_consumer_fire(consumer, image, probes->end);
    d_output_finish(&consumer->output, &image->origin, NULL);

    d_consumer_free(consumer);
    fclose(output);
    munmap(region, size);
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
    struct d_probes *probes =
        program && !program->is_destructive ? d_probes_new(program, NULL) : NULL;
    if (probes) {
        run(program, probes);
        d_probes_free(probes);
    }
    return 0;
}
