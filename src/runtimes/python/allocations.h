/* Turns the making of an instance of a class that is written in Python into an obj-new row. */
#pragma once

void python_allocations_hook(void);
void python_allocations_unhook(void);
/* To be called at each event: hooks the classes that the thread has made since the last. */
void python_allocations_hook_new_classes(void);
