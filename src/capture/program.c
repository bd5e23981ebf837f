// Starts the captured program and passes signals on to it.
#include "program.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

enum { TICK_US = 100000 };

static volatile sig_atomic_t program;
static volatile sig_atomic_t caught;

// The terminal sends its signals to the program too, so only those that a process sent are passed on.
static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    const int saved_errno = errno;
    if (!program)
        caught = number;
    else if (info->si_code != SI_KERNEL)
        kill(program, number);
    errno = saved_errno;
}

void signals_catch(void) {
    static const int SIGNALS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
        struct sigaction inherited;
        sigaction(SIGNALS[i], NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN)
            sigaction(SIGNALS[i], &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART},
                      NULL);
    }
    // A parent that ignores this signal would have the program's status thrown away.
    signal(SIGCHLD, SIG_DFL);
}

int signals_caught(void) {
    return caught;
}

int program_run(char **command, char **environment, void (*tick)(const char *), const char *tick_data, int *status) {
    pid_t child = 0;
    const int error = posix_spawnp(&child, command[0], NULL, NULL, command, environment);
    if (error)
        return error;
    program = child;
    if (caught)
        kill(child, caught);
    caught = 0;
    while (waitpid(child, status, WNOHANG) == 0) {
        g_usleep(TICK_US);
        tick(tick_data);
    }
    program = 0;
    return 0;
}
