// The JSON Schema of a graph file, made from the tables that the file is read by.
#include "resolver.h"

typedef struct {
    json_t *definitions;
    GHashTable *names; // a table of keys to its name among the definitions
} Schema;

static json_t *of_type(const char *type) {
    return json_pack("{ss}", "type", type);
}

static json_t *reference(const char *name) {
    return json_pack("{ss+}", "$ref", "#/definitions/", name);
}

// JSON Schema's patterns have no switch for letter case.
static void append_spelling(GString *pattern, const char *spelling) {
    for (const char *at = spelling; *at; at++) {
        if (g_ascii_isalpha(*at))
            g_string_append_printf(pattern, "[%c%c]", g_ascii_tolower(*at), g_ascii_toupper(*at));
        else if (*at == '_' || *at == '-')
            g_string_append(pattern, "[-_]");
        else
            g_string_append_c(pattern, *at == ' ' ? '|' : *at);
    }
}

// The names are what an editor offers. The pattern lets the other spellings pass.
static json_t *words_schema(const Word *words, bool takes_params) {
    json_t *names = json_array();
    g_autoptr(GString) pattern = g_string_new(takes_params ? "\\$|^(" : "^(");
    for (const Word *word = words; word->name; word++) {
        json_array_append_new(names, json_string(word->name));
        g_autofree char *spellings = g_strjoin(" ", word->name, word->aliases, NULL);
        append_spelling(pattern, spellings);
        g_string_append(pattern, word[1].name ? "|" : "");
    }
    if (words == FLAG_WORDS)
        append_spelling(pattern, " none");
    g_string_append(pattern, ")$");
    return json_pack("{s[{so}{ssss}]}", "anyOf", "enum", names, "type", "string", "pattern", pattern->str);
}

// Takes over `choices`.
static json_t *any_of(json_t *choices) {
    json_t *schema =
        json_array_size(choices) == 1 ? json_incref(json_array_get(choices, 0)) : json_pack("{sO}", "anyOf", choices);
    json_decref(choices);
    return schema;
}

// A list of anything, whose mappings follow `table` unless that is NULL.
static json_t *any_list(json_t *table) {
    return table ? json_pack("{sss{soso}}", "type", "array", "items", "if", of_type("object"), "then", table)
                 : of_type("array");
}

static json_t *table_reference(Schema *schema, const Key *key);

static json_t *item_choices(Schema *schema, const Key *key) {
    json_t *choices = json_array();
    if (key->form & (FORM_SCALAR | FORM_ANY))
        json_array_append_new(choices, key->words ? words_schema(key->words, true) : reference("scalar"));
    if (key->form & FORM_NODES)
        json_array_append_new(choices, reference("nodes"));
    if (key->table)
        json_array_append_new(choices, table_reference(schema, key));
    else if (key->form & FORM_ANY)
        json_array_append_new(choices, of_type("object"));
    if (key->form & FORM_ANY)
        json_array_append_new(choices, any_list(key->table ? table_reference(schema, key) : NULL));
    return choices;
}

static json_t *key_schema(Schema *schema, const Key *key) {
    json_t *choices = item_choices(schema, key);
    if (key->form & FORM_LIST)
        json_array_append_new(choices,
                              json_pack("{ssso}", "type", "array", "items", any_of(item_choices(schema, key))));
    if (key->form & FORM_NAMED) {
        json_array_append_new(choices, of_type("null"));
        choices = json_pack("[{ssso}]", "type", "object", "additionalProperties", any_of(choices));
    }
    if (!key->is_required)
        json_array_append_new(choices, of_type("null"));
    return json_pack("{ssso}", "description", key->help, "anyOf", choices);
}

static json_t *new_object(void) {
    return json_pack("{sss{}s[]sb}", "type", "object", "properties", "required", "additionalProperties", false);
}

static json_t *add_keys(Schema *schema, json_t *object, const Key *keys) {
    for (const Key *key = keys; key->name; key++) {
        json_object_set_new(json_object_get(object, "properties"), key->name, key_schema(schema, key));
        if (key->is_required)
            json_array_append_new(json_object_get(object, "required"), json_string(key->name));
    }
    return object;
}

// A table is named after the first key that has it.
static json_t *table_reference(Schema *schema, const Key *key) {
    if (!g_hash_table_contains(schema->names, key->table)) {
        char *name = g_strconcat(key->name, "_keys", NULL);
        g_hash_table_insert(schema->names, (gpointer)key->table, name);
        json_object_set_new(schema->definitions, name, add_keys(schema, new_object(), key->table));
    }
    return reference(g_hash_table_lookup(schema->names, key->table));
}

// Once `type` is known, a node takes the common keys and that type's own.
static json_t *type_rule(Schema *schema, NodeType type) {
    json_t *keys = new_object();
    for (const Key *key = NODE_KEYS; key->name; key++)
        json_object_set_new(json_object_get(keys, "properties"), key->name, json_true());
    json_object_set_new(keys, "description", json_string(NODE_KINDS[type]->help));
    const Word own[] = {NODE_TYPE_WORDS[type], {0}};
    return json_pack("{s{s{so}s[s]}so}", "if", "properties", "type", words_schema(own, false), "required", "type",
                     "then", add_keys(schema, keys, NODE_KINDS[type]->keys));
}

static json_t *node_schema(Schema *schema) {
    json_t *node = add_keys(schema, new_object(), NODE_KEYS);
    json_object_del(node, "additionalProperties");
    json_t *rules = json_array();
    for (NodeType type = 0; type < NODE_TYPE_COUNT; type++)
        json_array_append_new(rules, type_rule(schema, type));
    json_object_set_new(node, "allOf", rules);
    return node;
}

json_t *plan_schema(void) {
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    json_t *definitions = json_pack("{s{s[sss]} s{sss{ss}so}}", "scalar", "type", "string", "number", "boolean",
                                    "nodes", "type", "object", "propertyNames", "pattern", "^[A-Za-z_][A-Za-z0-9_]*$",
                                    "additionalProperties", reference("node"));
    Schema schema = {definitions, names};
    json_object_set_new(definitions, "node", node_schema(&schema));
    json_t *file = json_pack("{ssss}", "$schema", "http://json-schema.org/draft-07/schema#", "title",
                             "cugraphrun graph file, version 1");
    json_object_update_new(file, add_keys(&schema, new_object(), FILE_KEYS));
    json_object_set_new(file, "patternProperties",
                        json_pack("{s{ss}}", "^x-", "description", "Ignored: a place for YAML anchors."));
    json_object_set_new(file, "definitions", definitions);
    return file;
}
