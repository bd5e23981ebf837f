// The event_record and event_wait nodes.
#include "common.h"

#include <inttypes.h>
#include <string.h>

static const Key RECORD_KEYS[] = {{"event", "The event's name. Default: the node's own.", FORM_SCALAR}, {0}};
static const Key WAIT_KEYS[] = {
    {"event", "An event recorded by a node before this one, or in a graph launched earlier.", FORM_SCALAR, true}, {0}};

static bool resolve_record(Reader *reader, Node *node, const Value *const *found) {
    if (!found[0]) {
        g_autoptr(GString) name = g_string_new(node->name);
        for (uint32_t i = 0; i < node->rank; i++)
            g_string_append_printf(name, "(%" PRId64 ")", node->index[i]);
        node->event = reader_event(reader, name->str, node_place(node));
    } else if (!read_event(reader, found[0], &node->event)) {
        reader->plan->is_partial = true;
        return false;
    }
    plan_event(reader->plan, node->event)->is_recorded = true;
    return true;
}

static bool resolve_wait(Reader *reader, Node *node, const Value *const *found) {
    return found[0] && read_event(reader, found[0], &node->event);
}

static void lower_record(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    params->eventRecord.event = lowering->events[node->event];
}

static void lower_wait(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    params->eventWait.event = lowering->events[node->event];
}

static bool diff(const UpdateContext *update, const Node *old, const Node *new, G_GNUC_UNUSED Refusal *refusal) {
    const Event *was = plan_event(update->old_plan, old->event);
    const Event *is = plan_event(update->new_plan, new->event);
    return strcmp(was->name, is->name) != 0 || was->is_timed != is->is_timed;
}

static void write_keys(const NodeWriter *out, const Node *node) {
    writer_pair(out->writer, "event", "%s", plan_event(out->plan, node->event)->name);
}

const NodeKind EVENT_RECORD_KIND = {
    .help = "Records an event.",
    .keys = NODE_KEY_TABLE(RECORD_KEYS),
    .traits = TRAIT_ADDS_ORDER | TRAIT_KEEPS_PLACE,
    .resolve = resolve_record,
    .lower = lower_record,
    .diff = diff,
    .write = write_keys,
    .look = {"house", "", "#e0cdf2", true},
};

const NodeKind EVENT_WAIT_KIND = {
    .help = "Waits for an event.",
    .keys = NODE_KEY_TABLE(WAIT_KEYS),
    .traits = TRAIT_ADDS_ORDER | TRAIT_KEEPS_PLACE,
    .resolve = resolve_wait,
    .lower = lower_wait,
    .diff = diff,
    .write = write_keys,
    .look = {"invhouse", "", "#e0cdf2", true},
};
