// Tables of keys. One table drives reading, "did you mean" and the JSON Schema.
#pragma once

#include "base/text.h"
#include "yaml/tree.h"

// What one item may be, and how items are gathered.
typedef enum {
    FORM_SCALAR = 1 << 0, // an expression, a view, a name, a path or one of `words`
    FORM_TABLE = 1 << 1,  // a mapping with the keys of `table`
    FORM_NODES = 1 << 2,  // a mapping from names to nodes
    FORM_ANY = 1 << 3,    // anything: the key's reader checks it
    FORM_LIST = 1 << 4,   // a list of items, or one alone
    FORM_NAMED = 1 << 5,  // a mapping from the user's names to items, or with FORM_LIST to lists of them
} Form;

// A table of keys ends with a NULL name.
typedef struct Key {
    const char *name;
    const char *help;
    uint32_t form; // of Form
    bool is_required;
    const Word *words;
    const struct Key *table;
} Key;

typedef struct {
    const char *what; // a noun with its article: "a buffer"
    Place owner;      // where a missing key is reported
    const Key *keys;
    const Value **found;
    const Key *other; // a second table, or NULL
    const Value **other_found;
    const char *ignored_prefix; // of keys that are passed over, or NULL
} KeyQuery;

// Sets found[k] to the value of keys[k], or to NULL where it is absent, null or of the wrong form. A null `map` has
// no keys. Reports a `map` that is no mapping, and keys that are unknown, missing or of the wrong form, and then
// returns false. Forms are checked down to the items, where a null is wrong in a list and allowed under a name; the
// keys of a nested table are left to that table's own call.
bool keys_read(const Value *map, const KeyQuery *query, Diagnostics *diags);
