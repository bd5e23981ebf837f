// Runs the command of --test, and notices ^C.
#include "reducer.h"

#include "base/clock.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_EVERY_US = 2000 };

static volatile sig_atomic_t has_signal;
static struct sigaction earlier_actions[NSIG];

// A second signal ends the process.
static void note_signal(int number) {
    has_signal = 1;
    sigaction(number, &earlier_actions[number], NULL);
}

void catch_interrupts(void) {
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, &earlier_actions[SIGINT]);
    sigaction(SIGTERM, &action, &earlier_actions[SIGTERM]);
}

bool is_interrupted(void) {
    return has_signal;
}

// The path reaches the shell as $1, and never as a part of the command. The command has a process group of its own, so
// that all of it can be ended.
static pid_t start_command(const char *command, const char *path) {
    g_autoptr(GString) script = g_string_new(command);
    g_string_replace(script, "\"{}\"", "{}", 0);
    g_string_replace(script, "'{}'", "{}", 0);
    if (!g_string_replace(script, "{}", "\"$1\"", 0) && !g_regex_match_simple("\\$\\{?[1@*]", command, G_REGEX_RAW, 0))
        g_string_append(script, " \"$1\"");
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    pid_t child = 0;
    const int error = posix_spawn(&child, "/bin/sh", &actions, &attributes,
                                  (char *[]){"sh", "-c", script->str, "sh", (char *)path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error ? 0 : child;
}

int test_command_status(const char *command, const char *path, double limit_us) {
    const double start = monotonic_us();
    const pid_t child = start_command(command, path);
    int status = 0;
    while (child && waitpid(child, &status, WNOHANG) == 0) {
        if (has_signal || (limit_us && monotonic_us() - start > limit_us))
            kill(-child, SIGKILL);
        g_usleep(LOOK_EVERY_US);
    }
    return child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
