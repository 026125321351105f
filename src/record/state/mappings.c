#include "record/state/mappings.h"

static void clear_mapping(void *item)
{
    struct mapping *mapping = item;
    g_clear_pointer(&mapping->uses, g_bytes_unref);
    g_clear_pointer(&mapping->patches, g_array_unref);
}

GArray *mappings_new(const GArray *copy_of)
{
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    for (guint i = 0; copy_of && i < copy_of->len; i++) {
        struct mapping mapping = g_array_index(copy_of, struct mapping, i);
        mapping.uses = mapping.uses ? g_bytes_ref(mapping.uses) : NULL;
        mapping.patches = mapping.patches ? g_array_ref(mapping.patches) : NULL;
        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

struct location mappings_locate(const GArray *mappings, uint64_t address)
{
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        struct location location = {mapping, address - mapping->bias, -1, false};
        if (!mapping->module)
            continue;
        if (address >= mapping->stubs_start && address < mapping->stubs_end)
            location.is_ours =
                !plan_stub_origin(mapping->plan, address - mapping->stubs_start, &location.address);
        else if (address < mapping->code_start || address >= mapping->code_end)
            continue;
        location.function = plan_function_at(mapping->plan, location.address);
        return location;
    }
    return (struct location){.function = -1};
}

bool location_is_measured(const struct location *location)
{
    const struct mapping *mapping = location->mapping;
    return location->function >= 0 && mapping->uses &&
           ((const uint8_t *)g_bytes_get_data(mapping->uses, NULL))[location->function] ==
               PLAN_MEASURED &&
           !plan_function(mapping->plan, (size_t)location->function).refusal;
}
