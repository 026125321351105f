/* Lays out values as DTrace does, with a format or without. */
#pragma once

#include "d/compiler/format.h"
#include "d/compiler/options.h"
#include "d/consumer/values.h"

struct d_printer {
    GString *text; /* what is printed is appended here */
    const struct d_options *options;
    const struct d_origin *origin;
    /* On a terminal, strings may hold only the control sequences that are in these. Else NULL. */
    const GPtrArray *control_texts;
};

void d_print_traced(const struct d_printer *printer, const struct d_type *type,
                    const struct d_value *value);
void d_print_key(const struct d_printer *printer, const struct d_type *type,
                 const struct d_value *value);
/* The keys before a bar of agghist or aggpack, in narrow columns of this total width. */
void d_print_compact_keys(const struct d_printer *printer, const struct d_type *const *types,
                          const struct d_value *keys, unsigned count);
int d_compact_keys_width(const struct d_type *const *types, unsigned count);
void d_print_dump(const struct d_printer *printer, const char *bytes, size_t size);

void d_print_conversion(const struct d_printer *printer, const struct d_conversion *conversion,
                        const struct d_type *type, const struct d_value *value);
void d_print_fraction(const struct d_printer *printer, const struct d_conversion *conversion,
                      long double value);

/* Prints one %@ conversion. */
typedef void d_print_aggregated(const struct d_printer *printer,
                                const struct d_conversion *conversion, void *self);
/* The compiler has checked that there are enough values. `aggregated` is NULL for printf(). */
void d_print_format(const struct d_printer *printer, const struct d_conversion *format,
                    const struct d_type *const *types, const struct d_value *values,
                    d_print_aggregated *aggregated, void *self);
