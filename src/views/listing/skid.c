/*
 * Moves samples back to the instructions that earned them.
 *
 * A processor takes an interrupt between instructions, and reports the address of the next one to
 * run. While a load waits for memory, every sample therefore names the instruction after the load,
 * which may belong to another line. This is called skid. Each sample is moved to the instruction
 * that ran just before the one it names, following jumps backwards where that is the way in.
 *
 * A sample stays where it is in these cases:
 * - The instruction is one that an interrupt can stop midway, such as a string copy.
 * - It may have caused a page fault, after which the kernel returns to the same instruction.
 * - Several paths lead to it, and nothing says which was taken.
 */
#include "patch/disassemble.h"
#include "views/listing/steps.h"

/* The instructions that can run just before another. */
struct ways_in {
    const struct listing_instruction *above; /* the one that falls through to it, or NULL */
    const struct listing_instruction *jump;  /* the last that jumps to it, or NULL */
    unsigned jumps;
};

static bool has(const struct listing_instruction *instruction, enum disassembly_traits trait)
{
    return instruction->traits & trait;
}

static struct ways_in *find_ways_in(const struct listing *listing)
{
    unsigned count = listing->instructions->len;
    struct ways_in *ways = g_new0(struct ways_in, count);
    for (unsigned i = 0; i < count; i++) {
        const struct listing_instruction *from = listing_instruction_at(listing, i);
        if (from->jumps_to == PROFILE_NONE || from->executed == 0 || from->taken == 0)
            continue;
        ways[from->jumps_to].jump = from;
        ways[from->jumps_to].jumps++;
    }
    for (unsigned i = 1; i < count; i++) {
        const struct listing_instruction *above = listing_instruction_at(listing, i - 1);
        /* The padding that follows a jump is never reached, so it leads nowhere. */
        bool padding =
            g_str_equal(above->kind, "nop") && i > 1 && !ways[i - 1].above && !ways[i - 1].jumps;
        if (has(above, DISASSEMBLY_FALLS_THROUGH) && !padding && above->executed != 0 &&
            !above[1].starts_part)
            ways[i].above = above;
    }
    return ways;
}

static const struct listing_instruction *likeliest_way(const struct ways_in *ways,
                                                       const struct listing_instruction *to)
{
    if (!ways->jumps)
        return ways->above;
    /* The top of a loop is reached from its bottom on every turn but the first. */
    if (ways->jump >= to || (ways->jumps == 1 && !ways->above))
        return ways->jump;
    return ways->above && has(ways->above, DISASSEMBLY_SLOW) ? ways->above : NULL;
}

static const struct listing_instruction *
earner_of(const struct listing *listing, const struct ways_in *ways, unsigned index, bool faults)
{
    const struct listing_instruction *first = listing_instruction_at(listing, 0);
    const struct listing_instruction *sampled = first + index;
    const struct listing_instruction *before = likeliest_way(&ways[index], sampled);
    if (!before || has(sampled, DISASSEMBLY_INTERRUPTIBLE))
        return sampled;
    /* A comparison and its branch retire as one, so a slow comparison shows after the branch. */
    const struct listing_instruction *test = ways[before - first].above;
    if (g_str_equal(before->kind, "branch") && test && has(test, DISASSEMBLY_COMPARES) &&
        has(test, DISASSEMBLY_SLOW))
        before = test;
    if (has(sampled, DISASSEMBLY_ACCESSES_MEMORY) && !g_str_equal(before->kind, "system") &&
        (faults || !has(before, DISASSEMBLY_SLOW)))
        return sampled;
    return before;
}

void listing_correct_skid(const struct lister *lister, struct listing *listing)
{
    unsigned count = listing->instructions->len;
    if (!listing->samples || !count)
        return;
    bool faults = lister->functions[listing->function].sys_ns > listing->cpu_ns / 2;
    g_autofree struct ways_in *ways = find_ways_in(listing);
    g_autofree int64_t *earned = g_new0(int64_t, count);
    struct listing_instruction *all = listing_instruction_at(listing, 0);
    for (unsigned i = 0; i < count; i++)
        earned[earner_of(listing, ways, i, faults) - all] += all[i].samples;
    for (unsigned i = 0; i < count; i++)
        all[i].samples = earned[i];
}
