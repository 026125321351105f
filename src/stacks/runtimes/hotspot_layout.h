/* The layout of a running HotSpot, from the tables that it exports for its serviceability agent. */
#pragma once

#include "stacks/core/view.h"

/* Fields are offsets, or -1 if this version has none. Names follow HotSpot's. */
struct hotspot_layout {
    uint64_t heaps; /* the address of CodeCache::_heaps */
    int major_version;
    int64_t heap_memory, heap_segmap, heap_log2_segment_size, space_low, space_high;
    int64_t array_length, array_data, heap_block_bytes;
    int64_t blob_name, blob_size, blob_frame_size, blob_frame_complete;
    int64_t blob_code_begin, blob_code_offset, blob_mutable_data, blob_relocation_size;
    int64_t blob_data_offset;
    int frame_complete_bytes, metadata_offset_bytes;
    int64_t nmethod_method, nmethod_immutable_data, nmethod_metadata_offset;
    int64_t nmethod_scopes_pcs, nmethod_scopes_data, nmethod_scopes_data_begin;
    int64_t nmethod_dependencies, pc_desc_bytes;
    int64_t method_const, const_pool, const_name, const_signature, pool_holder, pool_bytes;
    int64_t klass_name, klass_methods, symbol_length, symbol_body;
    uint64_t debug_non_safepoints; /* the address of that flag's value, or 0 */
};

/* The addresses of the exported variables that lead to the tables. */
struct hotspot_exports {
    uint64_t structs, types;
};

/* False if the JVM has not filled in the tables yet. */
bool hotspot_layout_read(struct view *view, const struct hotspot_exports *exports,
                         struct hotspot_layout *layout);
