/*
 * The one lock of the Ruby and Python adapters, for their rare paths. Never call the runtime while
 * holding it: the runtime may then wait for all its threads to stop, and one of them for this lock.
 */
#pragma once

void adapter_lock(void);
void adapter_unlock(void);
