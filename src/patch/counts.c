/* Works out how often each instruction ran from the few counters that the stubs keep. */
#include "patch/machine.h"

size_t plan_counter_count(const struct plan *plan)
{
    return plan->summary->counter_count;
}

/* Appends a count for each instruction of a block, and returns the last. */
static struct plan_instruction_count *add_block(GArray *counts, const struct binary *binary,
                                                uint64_t address, const struct block_row *block,
                                                uint64_t executed)
{
    const uint8_t *bytes = binary_bytes(binary, address, block->size);
    size_t offset = 0, size;
    do {
        struct plan_instruction_count count = {
            .address = address + offset, .function = block->function, .executed = executed};
        g_array_append_val(counts, count);
        size = bytes ? machine_instruction_size(bytes + offset, block->size - offset) : 0;
        offset += size;
    } while (size && offset < block->size);
    return &g_array_index(counts, struct plan_instruction_count, counts->len - 1);
}

GArray *plan_instruction_counts(const struct plan *plan, const struct binary *binary,
                                const uint64_t *counters)
{
    GArray *counts = g_array_new(FALSE, FALSE, sizeof(struct plan_instruction_count));
    const struct block_row *blocks = plan->rows[TABLE_BLOCKS];
    g_autofree uint64_t *arrivals = g_new0(uint64_t, plan->counts[TABLE_BLOCKS] + 1);
    for (size_t i = 0; i < plan->counts[TABLE_BLOCKS]; i++) {
        const struct block_row *block = &blocks[i];
        uint64_t executed = block->counter == NONE ? arrivals[i] : counters[block->counter];
        if (!executed)
            continue;
        struct plan_instruction_count *last =
            add_block(counts, binary, plan->summary->base + block->start, block, executed);
        uint64_t fell = block->end == BLOCK_LEAVES ? 0 : executed;
        if (block->end == BLOCK_BRANCHES) {
            fell = MIN(executed, counters[block->end_counter]);
            last->is_branch = true;
            last->taken = executed - fell;
        } else if (block->end == BLOCK_REPEATS) {
            last->executed += counters[block->end_counter];
        }
        arrivals[i + 1] += fell;
        if (block->target != NONE)
            arrivals[block->target] += executed - fell;
    }
    return counts;
}
