// Checks the fields of a struct argument against the compiler's, and gives each value its offset.
#include "arguments.h"

#include <string.h>

// A field, at its place in the whole argument. A leaf is one that has no fields of its own, or a union, whose bytes a
// list may fill in any way.
typedef struct {
    const Parameter *type;
    uint32_t offset;
    char *path;
} Member;

static char *path_to(const char *path, const char *name) {
    return path && name ? g_strconcat(path, ".", name, NULL) : g_strdup(name ? name : path);
}

static void member_clear(gpointer member) {
    g_free(((Member *)member)->path);
}

// Field `index` of a struct that is at `offset` and `path`, or that element of an array. The caller clears it.
static Member member_at(const Parameter *type, uint32_t index, uint32_t offset, const char *path) {
    if (type->aggregate == AGGREGATE_ARRAY) {
        const Parameter *element = &type->fields->type;
        return (Member){element, offset + index * element->size, g_strdup_printf("%s[%u]", path ? path : "", index)};
    }
    const Field *field = &type->fields[index];
    return (Member){&field->type, offset + field->offset, path_to(path, field->name)};
}

static void list_leaves(const Parameter *type, uint32_t offset, const char *path, GArray *leaves) {
    if (type->aggregate != AGGREGATE_ARRAY && type->aggregate != AGGREGATE_STRUCT) {
        g_array_append_vals(leaves, &(Member){type, offset, g_strdup(path ? path : "(unnamed)")}, 1);
        return;
    }
    for (uint32_t i = 0; i < type->field_count; i++) {
        Member member = member_at(type, i, offset, path);
        list_leaves(member.type, member.offset, member.path, leaves);
        member_clear(&member);
    }
}

static bool has_leaves(const Parameter *type) {
    bool has = type->aggregate != AGGREGATE_STRUCT && type->aggregate != AGGREGATE_ARRAY;
    for (uint32_t i = 0; i < (type->aggregate == AGGREGATE_ARRAY ? MIN(type->field_count, 1) : type->field_count); i++)
        has = has || has_leaves(&type->fields[i].type);
    return has;
}

// Flattens nested lists into `values`. False, after a report, if they hold fields by name, which have no order.
static bool list_values(const ArgumentSite *site, Argument *argument, GPtrArray *values) {
    if (argument->kind != ARGUMENT_STRUCT) {
        g_ptr_array_add(values, argument);
        return true;
    }
    if (argument->field_names) {
        diag_error(site->diags, DIAG_ARGUMENTS, argument->place,
                   "fields by name can stand in a list only if that has one item for each field");
        return false;
    }
    bool ok = true;
    for (uint32_t i = 0; i < argument->fields.count; i++)
        ok &= list_values(site, &argument->fields.items[i], values);
    return ok;
}

// Whether a leaf is mere bytes, with no type to hold a value against: a union, a bit-field or an opaque struct.
static bool is_raw(const Parameter *type) {
    return type->aggregate != AGGREGATE_NONE || type->kind == PARAMETER_OPAQUE;
}

// A typed number in a list must have its field's type, which catches a wrong order. An address may stand for a 64-bit
// integer.
static bool bind_listed(const ArgumentSite *site, const Member *leaf, Argument *value) {
    ArgumentSite inner = *site;
    inner.field = leaf->path;
    const Parameter *type = leaf->type;
    const bool is_real = type->kind == PARAMETER_NUMBER && dtype_is_real(type->dtype);
    if (value->kind != ARGUMENT_NUMBER || !value->is_typed) {
        const bool is_word = value->kind != ARGUMENT_NUMBER && type->kind == PARAMETER_NUMBER && !is_real &&
                             type->size == sizeof(uint64_t) && type->handle_type == HANDLE_NONE;
        return bind_argument(&inner, is_word ? &UNKNOWN_PARAMETER : type, value);
    }
    if (is_real ? value->dtype == type->dtype : !dtype_is_real(value->dtype) && dtype_size(value->dtype) == type->size)
        return true;
    g_autofree char *given = g_strdup_printf("a number of the type %s", dtype_name(value->dtype));
    diag_help(report_mismatch(&inner, type, value, given), "check the order, or give the fields by name");
    return false;
}

static bool report_missing(const ArgumentSite *site, const Argument *argument, const char *names) {
    ArgumentSite whole = *site;
    whole.field = NULL;
    g_autofree char *subject = site_text(&whole);
    diag_error(site->diags, DIAG_ARGUMENTS, argument->place, "%s lacks a value for %s", subject, names);
    return false;
}

// `owners` has the leaf of each byte from `base` on, or NULL for padding. Bytes may cover any fields, an unsigned
// number several smaller ones, and anything may cover padding.
static bool bind_placed(const ArgumentSite *site, const Member *const *owners, uint32_t base, Argument *value) {
    const uint32_t size = argument_size(value);
    const Member *leaf = NULL;
    for (uint32_t k = 0; k < size && !leaf; k++)
        leaf = owners[value->offset - base + k];
    const bool is_bits = value->kind == ARGUMENT_NUMBER && !dtype_is_real(value->dtype) &&
                         !dtype_is_signed(value->dtype) && leaf && leaf->type->size < size;
    if (!leaf || is_raw(leaf->type) || value->kind == ARGUMENT_BYTES || is_bits)
        return bind_argument(site, &UNKNOWN_PARAMETER, value);
    if (leaf->offset == value->offset)
        return bind_listed(site, leaf, value);
    diag_help(diag_error(site->diags, DIAG_ARGUMENTS, value->place,
                         "this value comes at byte %u, and the field '%s' starts at byte %u", value->offset, leaf->path,
                         leaf->offset),
              "give one value for each field, or give the fields by name");
    return false;
}

// For a list that does not have one value for each field: it is laid out as C would, and then held against them.
static bool bind_by_offsets(const ArgumentSite *site, const Parameter *type, uint32_t offset, Argument *argument,
                            const GArray *leaves, const GPtrArray *values) {
    bool has_types = true;
    for (uint32_t i = 0; i < values->len; i++)
        has_types &= ((const Argument *)values->pdata[i])->kind != ARGUMENT_NUMBER ||
                     ((const Argument *)values->pdata[i])->is_typed;
    if (!has_types && values->len < leaves->len) {
        g_autofree char *name = g_strdup_printf("'%s'", g_array_index(leaves, Member, values->len).path);
        return report_missing(site, argument, name);
    }
    if (!has_types || argument_size(argument) > type->size) {
        g_autofree char *given = has_types ? g_strdup_printf("%u bytes", argument_size(argument))
                                           : g_strdup_printf("%u values", values->len);
        diag_help(report_mismatch(site, type, argument, given), "'%s' has %u bytes, in %u field%s", type->spelling,
                  type->size, leaves->len, plural(leaves->len));
        return false;
    }
    lay_out_list(argument, offset);
    g_autofree const Member **owners = g_new0(const Member *, type->size + 1);
    g_autofree bool *is_given = g_new0(bool, type->size + 1);
    for (const Member *leaf = (const Member *)leaves->data; leaf < (const Member *)leaves->data + leaves->len; leaf++)
        for (uint32_t at = leaf->offset - offset; at < MIN(leaf->offset - offset + leaf->type->size, type->size); at++)
            owners[at] = owners[at] ? owners[at] : leaf;
    for (uint32_t i = 0; i < values->len; i++) {
        Argument *value = values->pdata[i];
        if (!bind_placed(site, owners, offset, value))
            return false;
        memset(is_given + value->offset - offset, true, argument_size(value));
    }
    for (uint32_t at = 0; at < type->size; at++) {
        const Member *leaf = owners[at];
        if (leaf && !is_given[at] && (!is_raw(leaf->type) || leaf->offset == offset + at)) {
            g_autofree char *name = g_strdup_printf("'%s'", leaf->path);
            return report_missing(site, argument, name);
        }
    }
    return true;
}

static bool bind_field(const ArgumentSite *site, const Parameter *type, uint32_t offset, const char *path,
                       Argument *value) {
    ArgumentSite inner = *site;
    inner.field = path;
    value->offset = offset;
    if (value->kind == ARGUMENT_STRUCT)
        return bind_struct(&inner, type, offset, value);
    if (type->aggregate == AGGREGATE_NONE || value->kind == ARGUMENT_BYTES || value->kind == ARGUMENT_TENSOR_MAP)
        return bind_argument(&inner, type, value);
    diag_help(report_mismatch(&inner, type, value, "a single value"), "write its %s",
              type->aggregate == AGGREGATE_ARRAY ? "elements as [a, b]" : "fields as {x: a, y: b}");
    return false;
}

// Whether the list is bound item by item, because some items have fields by name, as in an array of structs.
static bool has_item_for_each_field(const Parameter *type, const Argument *argument) {
    bool has_names = false;
    for (uint32_t i = 0; i < argument->fields.count; i++)
        has_names |= argument->fields.items[i].kind == ARGUMENT_STRUCT && argument->fields.items[i].field_names;
    return has_names && type->aggregate != AGGREGATE_UNION && type->field_count == argument->fields.count;
}

static bool bind_list(const ArgumentSite *site, const Parameter *type, uint32_t offset, Argument *argument) {
    bool ok = true;
    if (has_item_for_each_field(type, argument)) {
        for (uint32_t i = 0; i < type->field_count; i++) {
            Member member = member_at(type, i, offset, site->field);
            ok &= bind_field(site, member.type, member.offset, member.path, &argument->fields.items[i]);
            member_clear(&member);
        }
        return ok;
    }
    g_autoptr(GArray) leaves = g_array_new(false, false, sizeof(Member));
    g_array_set_clear_func(leaves, member_clear);
    list_leaves(type, offset, site->field, leaves);
    g_autoptr(GPtrArray) values = g_ptr_array_new();
    if (!list_values(site, argument, values))
        return false;
    bool is_one_for_one = values->len == leaves->len;
    for (uint32_t i = 0; i < values->len && is_one_for_one; i++) {
        const ArgumentKind kind = ((const Argument *)values->pdata[i])->kind;
        is_one_for_one =
            kind != ARGUMENT_BYTES && is_raw(g_array_index(leaves, Member, i).type) == (kind == ARGUMENT_TENSOR_MAP);
    }
    if (!is_one_for_one)
        return bind_by_offsets(site, type, offset, argument, leaves, values);
    for (uint32_t i = 0; i < values->len && ok; i++) {
        ((Argument *)values->pdata[i])->offset = g_array_index(leaves, Member, i).offset;
        ok = bind_listed(site, &g_array_index(leaves, Member, i), values->pdata[i]);
    }
    return ok;
}

// The fields of a base class and of an anonymous union count as the struct's own. Adds the field's offset to `offset`.
static const Field *find_field(const Parameter *type, const char *name, uint32_t *offset, Suggestion *suggestion) {
    for (uint32_t i = type->field_count; i-- > 0;) {
        const Field *field = &type->fields[i];
        const Field *found = !field->name                     ? find_field(&field->type, name, offset, suggestion)
                             : strcmp(field->name, name) == 0 ? field
                                                              : NULL;
        if (found) {
            *offset += field->offset;
            return found;
        }
        if (field->name)
            suggestion_offer(suggestion, field->name);
    }
    return NULL;
}

static uint32_t count_given(const Field *field, const GPtrArray *given) {
    uint32_t count = field->name && g_ptr_array_find((GPtrArray *)given, field, NULL);
    for (uint32_t i = 0; !field->name && i < field->type.field_count; i++)
        count += count_given(&field->type.fields[i], given);
    return count;
}

// Appends the names of what is missing. A union needs one of its members, and only one.
static void list_missing(const Parameter *type, const GPtrArray *given, const char *path, GString *names) {
    const bool is_union = type->aggregate == AGGREGATE_UNION;
    uint32_t members = 0;
    for (const Field *field = type->fields; field < type->fields + type->field_count; field++) {
        const bool is_given = count_given(field, given) > 0;
        g_autofree char *inner = path_to(path, field->name);
        members += is_given;
        if (!field->name && (is_given || !is_union))
            list_missing(&field->type, given, path, names);
        else if (!is_given && !is_union && has_leaves(&field->type))
            g_string_append_printf(names, "%s'%s'", names->len ? ", " : "", inner);
    }
    if (is_union && type->field_count && members != 1)
        g_string_append_printf(names, "%sexactly one member of the union that has '%s'", names->len ? ", " : "",
                               type->fields[0].name ? type->fields[0].name : "(unnamed)");
}

static bool bind_named(const ArgumentSite *site, const Parameter *type, uint32_t offset, Argument *argument) {
    if (type->aggregate != AGGREGATE_STRUCT && type->aggregate != AGGREGATE_UNION) {
        report_mismatch(site, type, argument, "fields by name");
        return false;
    }
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    bool ok = true;
    for (uint32_t i = 0; i < argument->fields.count; i++) {
        Argument *value = &argument->fields.items[i];
        Suggestion suggestion = {.wanted = argument->field_names[i]};
        uint32_t own_offset = offset;
        const Field *field = find_field(type, suggestion.wanted, &own_offset, &suggestion);
        g_autofree char *path = path_to(site->field, suggestion.wanted);
        if (!field)
            diag_suggest(diag_error(site->diags, DIAG_ARGUMENTS, value->place, "'%s' has no field '%s'", type->spelling,
                                    suggestion.wanted),
                         &suggestion);
        else if (field->type.aggregate == AGGREGATE_BIT_FIELD)
            diag_help(diag_error(site->diags, DIAG_ARGUMENTS, value->place,
                                 "'%s' is a bit-field, which cannot be given by name", path),
                      "give this struct as a list, with one number for all the bits of a word");
        ok &= field && field->type.aggregate != AGGREGATE_BIT_FIELD &&
              bind_field(site, &field->type, own_offset, path, value);
        g_ptr_array_add(given, (gpointer)field);
    }
    g_autoptr(GString) missing = g_string_new(NULL);
    list_missing(type, given, site->field, missing);
    return ok && (!missing->len || report_missing(site, argument, missing->str));
}

bool bind_struct(const ArgumentSite *site, const Parameter *type, uint32_t offset, Argument *argument) {
    return (argument->field_names ? bind_named : bind_list)(site, type, offset, argument);
}
