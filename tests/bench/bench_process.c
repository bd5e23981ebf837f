// Runs a command, and then prints as JSON how long it took and the most memory that it held.
// Usage: bench_process COMMAND...
#include "base/clock.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const double start = monotonic_us();
    pid_t child;
    int status;
    struct rusage usage;
    if (argc < 2 || posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ) != 0 ||
        wait4(child, &status, 0, &usage) != child || status != 0) {
        fputs("bench_process: the command failed\n", stderr);
        return EXIT_FAILURE;
    }
    printf("{\"process_us\": %.0f, \"peak_kib\": %ld}\n", monotonic_us() - start, usage.ru_maxrss);
    return EXIT_SUCCESS;
}
