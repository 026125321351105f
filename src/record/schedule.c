#include "record/schedule.h"

#include "record/collect/interim.h"

#define USAGE_INTERVAL_SECONDS 0.1

static bool has_passed(const struct run *run, uint64_t since, double seconds)
{
    return seconds > 0 && (double)(run_now(run) - since) >= seconds * 1e9;
}

struct profile *schedule_poll(struct schedule *schedule, struct collection *collection)
{
    struct run *run = collection->run;
    const struct record_options *options = &run->options;
    uint64_t start_ns = run->timeline.measured_from_ns;

    /* Only its parent learns what a killed process had used, so we read that now and then. */
    if ((run->program.attached || run->program.first_has_ended) &&
        has_passed(run, schedule->last_usage_ns, USAGE_INTERVAL_SECONDS)) {
        program_read_usage(&run->program);
        schedule->last_usage_ns = run_now(run);
    }
    if (schedule->final_profile)
        return NULL;
    if (run->timeline.warming_up) {
        if (has_passed(run, start_ns, options->delay_seconds))
            interim_set_baseline(collection);
    } else if (has_passed(run, start_ns, options->duration_seconds)) {
        /* A program that calltime started runs on to its own end, and gives the exit status. */
        if (run->program.attached)
            run->ending = true;
        else
            schedule->final_profile = interim_profile(collection);
    } else if (options->snapshot && has_passed(run, MAX(schedule->last_interval_ns, start_ns),
                                               options->interval_seconds)) {
        struct profile *profile = interim_profile(collection);
        schedule->last_interval_ns = run_now(run);
        return profile;
    }
    return NULL;
}
