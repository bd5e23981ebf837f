// Reads what a file asks of its context: `limits` and `partitions`.
#include "plan/resolve.h"
#include "resolver.h"

#include <inttypes.h>
#include <string.h>

const Key PARTITION_KEYS[] = {{"sms", "How many multiprocessors it has.", FORM_SCALAR, true}, {0}};

#define LIMIT_MOST(name, key, help, most) most,

void resolve_limits(Resolver *resolver, const Value *limits) {
    static const int64_t MOST[] = {CONTEXT_LIMITS(LIMIT_MOST)};
    Reader *reader = &resolver->reader;
    const Value *found[CONTEXT_LIMIT_COUNT];
    if (!limits)
        return;
    reader->plan->limits_place = limits->place;
    keys_read(limits, &(KeyQuery){"'limits'", limits->place, LIMIT_KEYS, found}, reader->diags);
    for (ContextLimit limit = 0; limit < CONTEXT_LIMIT_COUNT; limit++) {
        int64_t value = 0;
        if (!found[limit] || !read_integer(reader, found[limit], LIMIT_KEYS[limit].name, 0, MOST[limit], &value))
            continue;
        reader->plan->limits.are_set |= 1U << limit;
        reader->plan->limits.values[limit] = (uint64_t)value;
    }
}

void resolve_partitions(Resolver *resolver, const Value *partitions) {
    Reader *reader = &resolver->reader;
    g_autofree const Pair **pairs = sorted_pairs(partitions);
    int64_t total = 0;
    for (uint32_t i = 0; pairs[i] && i < MOST_PARTITIONS; i++) {
        const Value *key = &pairs[i]->key;
        const int all = reader_device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, DEFAULT_SM_COUNT);
        const Value *found[1];
        int64_t sms = 0;
        read_name(reader, key, "partition");
        if (keys_read(&pairs[i]->value, &(KeyQuery){"a partition", key->place, PARTITION_KEYS, found}, reader->diags) &&
            read_integer(reader, found[0], "sms", 1, all, &sms) && total <= all && (total += sms) > all)
            diag_error(reader->diags, DIAG_BAD_VALUE, found[0]->place,
                       "the partitions up to '%s' take %" PRId64 " SMs, and the GPU has %d; no two share any",
                       key->text, total, all);
        g_array_append_val(reader->plan->partitions, ((Partition){key->text, key->place, (uint32_t)sms}));
    }
    if (pair_count(partitions) > MOST_PARTITIONS)
        diag_error(reader->diags, DIAG_LIMIT, partitions->place, "a file can have at most %d partitions",
                   MOST_PARTITIONS);
}

bool read_partition(Reader *reader, const Value *name, Node *node) {
    const Plan *plan = reader->plan;
    const uint32_t parent = node_holder(plan, node);
    node->partition = parent != NONE && node_takes_partition(node) ? plan_node(plan, parent)->partition : 0;
    Suggestion suggestion = {0};
    if (!name || !read_text(reader, name, &suggestion.wanted))
        return !name;
    if (!node_takes_partition(node)) {
        diag_error(reader->diags, DIAG_NOT_ALLOWED, name->place, "%s nodes use no SMs, and so take no 'partition'",
                   NODE_TYPE_WORDS[node->type].name);
        return false;
    }
    uint32_t found = NONE;
    for (uint32_t i = 0; i < plan->partitions->len; i++) {
        suggestion_offer(&suggestion, plan_partition(plan, i)->name);
        found = strcmp(plan_partition(plan, i)->name, suggestion.wanted) == 0 ? i : found;
    }
    if (found == NONE && strcmp(suggestion.wanted, "none") != 0) {
        diag_suggest(
            diag_error(reader->diags, DIAG_UNKNOWN_NAME, name->place, "'partitions' has no '%s'", suggestion.wanted),
            &suggestion);
        return false;
    }
    node->partition = found == NONE ? 0 : (uint8_t)(found + 1);
    const Node *conditional = enclosing(plan, node, GRAPH_BODY);
    if (!conditional || conditional->partition == node->partition)
        return true;
    diag_help(
        diag_error(reader->diags, DIAG_NOT_ALLOWED, name->place, "the nodes in a conditional run in its own partition"),
        "put this 'partition' on '%s'", conditional->name);
    return false;
}

bool plan_has_same_context(const Plan *plan, const Plan *other) {
    bool is_same = memcmp(&plan->limits, &other->limits, sizeof plan->limits) == 0 &&
                   plan->partitions->len == other->partitions->len;
    for (uint32_t i = 0; is_same && i < plan->partitions->len; i++)
        is_same = plan_partition(plan, i)->sms == plan_partition(other, i)->sms &&
                  strcmp(plan_partition(plan, i)->name, plan_partition(other, i)->name) == 0;
    return is_same;
}
