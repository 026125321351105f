/* Gives a synchronized method the time that it waits for its monitor. */
#pragma once

void monitors_begin(void);
