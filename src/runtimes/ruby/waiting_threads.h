/* Lets an attach show a process whose threads are all blocked, and so have no events. */
#pragma once

/* On the main thread, wherever it is: if it is blocked, has it run its postponed jobs and then go
 * on waiting. It does nothing where the program could notice. */
void ruby_waiting_threads_wake_main(void);
/* Tells the agent where each thread of the main Ractor is. This runs Ruby code. */
void ruby_waiting_threads_report(void);
