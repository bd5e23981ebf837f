// Each gets the command line without the program's name: argv[0] is the command's own.
#pragma once

#include "base/diag.h"

ExitStatus command_capture(char **argv);
ExitStatus command_run(char **argv);
ExitStatus command_check(char **argv);
ExitStatus command_compare(char **argv);
ExitStatus command_devices(char **argv);
ExitStatus command_dot(char **argv);
ExitStatus command_expand(char **argv);
ExitStatus command_schema(char **argv);
ExitStatus command_tune(char **argv);
