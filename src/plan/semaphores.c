// Reads `semaphores`.
#include "resolver.h"

enum { SIGNAL, WAIT, DESCRIPTOR, TIMELINE, SEMAPHORE_KEY_COUNT };

const Key SEMAPHORE_KEYS[] = {
    [SIGNAL] = {"signal", "The value that the tool's Vulkan side signals in each launch.", FORM_SCALAR},
    [WAIT] = {"wait", "The value that it waits for in each launch.", FORM_SCALAR},
    [DESCRIPTOR] = {"fd", "An inherited file descriptor to import instead.", FORM_SCALAR},
    [TIMELINE] = {"timeline", "Whether that is a timeline semaphore. Default false.", FORM_SCALAR},
    {0},
};

static void read_semaphore(Reader *reader, const Pair *pair, Semaphore *semaphore) {
    const Value *found[SEMAPHORE_KEY_COUNT];
    keys_read(&pair->value, &(KeyQuery){"a semaphore", pair->key.place, SEMAPHORE_KEYS, found}, reader->diags);
    int64_t descriptor = -1;
    read_integer(reader, found[DESCRIPTOR], "fd", 0, INT32_MAX, &descriptor);
    semaphore->fd = (int)descriptor;
    semaphore->is_timeline = !found[DESCRIPTOR];
    read_boolean(reader, found[TIMELINE], &semaphore->is_timeline);
    semaphore->has_signal = found[SIGNAL] && read_unsigned(reader, found[SIGNAL], "signal", &semaphore->signal);
    semaphore->has_wait = found[WAIT] && read_unsigned(reader, found[WAIT], "wait", &semaphore->wait);
    semaphore->largest = MAX(semaphore->signal, semaphore->wait);
    if (found[DESCRIPTOR] && (found[SIGNAL] || found[WAIT]))
        diag_error(reader->diags, DIAG_BAD_VALUE, found[DESCRIPTOR]->place,
                   "the process that gives an 'fd' plays the other side, so 'signal' and 'wait' do not go with it");
    else if (found[TIMELINE] && !found[DESCRIPTOR] && !semaphore->is_timeline)
        diag_error(reader->diags, DIAG_BAD_VALUE, found[TIMELINE]->place,
                   "a semaphore that the tool makes is always a timeline");
    else if (found[SIGNAL] && semaphore->has_signal && !semaphore->signal)
        diag_error(reader->diags, DIAG_BAD_VALUE, found[SIGNAL]->place,
                   "a timeline starts at 0 and can only rise, so 'signal' must be at least 1");
}

void resolve_semaphores(Resolver *resolver, const Value *semaphores) {
    Reader *reader = &resolver->reader;
    g_autofree const Pair **pairs = sorted_pairs(semaphores);
    for (uint32_t i = 0; pairs[i]; i++) {
        Semaphore semaphore = {pairs[i]->key.text, pairs[i]->key.place};
        read_name(reader, &pairs[i]->key, "semaphore");
        read_semaphore(reader, pairs[i], &semaphore);
        g_array_append_val(reader->plan->semaphores, semaphore);
    }
}
