// Lists the temporary paths in static memory, where a signal handler can read them while other threads change the list.
#include "base/temporary.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Each thread that compiles holds one.
enum { SLOT_COUNT = 256 };

typedef struct {
    atomic_bool is_taken;
    atomic_bool has_path;
    char path[PATH_MAX];
} TemporarySlot;

struct Temporary {
    char *path;
    TemporarySlot *slot; // NULL if all were taken
};

static TemporarySlot slots[SLOT_COUNT];

// By system calls alone, as a signal handler must.
static void remove_at(int parent, const char *path) {
    const int folder = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) {
        unlinkat(parent, path, 0);
        return;
    }
    struct stat own;
    struct stat outer;
    const bool is_mounted =
        parent != AT_FDCWD && (fstat(folder, &own) != 0 || fstat(parent, &outer) != 0 || own.st_dev != outer.st_dev);
    _Alignas(struct dirent64) char entries[4096];
    for (ssize_t size; !is_mounted && (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            unsigned short length;
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            memcpy(&length, entries + at + offsetof(struct dirent64, d_reclen), sizeof length);
            if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
                remove_at(folder, name);
            at += length;
        }
    }
    close(folder);
    unlinkat(parent, path, AT_REMOVEDIR);
}

void remove_tree(const char *path) {
    remove_at(AT_FDCWD, path);
}

void temporary_remove_all(void) {
    for (size_t i = 0; i < SLOT_COUNT; i++)
        if (slots[i].has_path)
            remove_tree(slots[i].path);
}

static void remove_and_die(int number) {
    temporary_remove_all();
    signal(number, SIG_DFL);
    raise(number);
}

// A signal that is ignored, as under nohup, or that already has a handler, is left alone.
static gpointer catch_signals(G_GNUC_UNUSED gpointer unused) {
    static const int SIGNALS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
        struct sigaction before;
        if (sigaction(SIGNALS[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = remove_and_die}, NULL);
    }
    return NULL;
}

Temporary *temporary_new(const char *path) {
    static GOnce once = G_ONCE_INIT;
    g_once(&once, catch_signals, NULL);
    Temporary *temporary = g_new(Temporary, 1);
    *temporary = (Temporary){g_strdup(path)};
    for (TemporarySlot *slot = slots; slot < slots + SLOT_COUNT && !temporary->slot; slot++) {
        if (!atomic_exchange(&slot->is_taken, true)) {
            slot->has_path = g_strlcpy(slot->path, path, sizeof slot->path) < sizeof slot->path;
            temporary->slot = slot;
        }
    }
    return temporary;
}

Temporary *temporary_folder(void) {
    g_autofree char *pattern = g_build_filename(g_get_tmp_dir(), "cugraphrun-XXXXXX", NULL);
    g_autofree char *path = g_canonicalize_filename(pattern, NULL);
    return g_mkdtemp(path) ? temporary_new(path) : NULL;
}

char *temporary_file_path(const Temporary *folder, const char *name) {
    return g_build_filename(folder->path, name, NULL);
}

const char *temporary_path(const Temporary *temporary) {
    return temporary->path;
}

void temporary_free(Temporary *temporary) {
    if (!temporary)
        return;
    remove_tree(temporary->path);
    if (temporary->slot) {
        temporary->slot->has_path = false;
        temporary->slot->is_taken = false;
    }
    g_free(temporary->path);
    g_free(temporary);
}
