/* The calls that a runtime adapter reports. See struct agent_api. */
#pragma once

#include "agent/agent.h"
#include "segment/adapter.h"

void managed_enter(uint32_t function);
void managed_leave(uint32_t function);
void managed_unwind_to(uint32_t function);
void managed_suspend(uint32_t function, struct call_progress *progress);
void managed_resume(uint32_t function, const struct call_progress *progress);
bool managed_enter_nested(uint32_t function);
uint32_t managed_open_calls(void);
void managed_report_running(int32_t tid, const uint32_t *functions, uint32_t count);
void managed_switch_stack(uint64_t from, uint64_t to);
void managed_drop_stack(uint64_t key);
void managed_begin_own_work(void);
void managed_end_own_work(void);
void managed_begin_world_stop(uint32_t function);
void managed_end_world_stop(uint32_t function);
struct thread *managed_thread_record(void);
void managed_hold_segment(bool is_held);
