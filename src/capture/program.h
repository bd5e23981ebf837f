// The program that is captured, and the signals that are meant for it.
#pragma once

// From now on, a signal that would end this process goes to the program while it runs, and is remembered after that.
void signals_catch(void);
// The last such signal that came while no program ran, or 0.
int signals_caught(void);

// Runs a command to its end, and calls `tick` ten times a second. Returns 0, or the errno for which it did not start.
int program_run(char **command, char **environment, void (*tick)(const char *), const char *tick_data, int *status);
