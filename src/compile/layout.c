// Turns the types in debugging information into the fields of a kernel's parameters.
#include "dwarf.h"
#include "inventory.h"
#include "signature.h"

#include <string.h>

// The compiler turns a base class into a member with such a name.
#define BASE_CLASS_PREFIX "__b_"

typedef struct {
    const Dwarf *dwarf;
    Arena *arena;
    GHashTable *known; // by entry: its Parameter
} LayoutReader;

static Parameter read_type(const LayoutReader *reader, const DwarfEntry *type);

// Passes typedefs and qualifiers. NULL is void.
static const DwarfEntry *unwrap(const Dwarf *dwarf, const DwarfEntry *type, bool *is_const) {
    while (type && (type->tag == DW_TAG_typedef || type->tag == DW_TAG_const_type ||
                    type->tag == DW_TAG_volatile_type || type->tag == DW_TAG_restrict_type)) {
        *is_const |= type->tag == DW_TAG_const_type;
        type = dwarf_type_of(dwarf, type);
    }
    return type;
}

static bool is_pointer(const DwarfEntry *type) {
    return type->tag == DW_TAG_pointer_type || type->tag == DW_TAG_reference_type;
}

// As the demangler would. A pointer to an array is taken for one to its elements.
static void spell(const Dwarf *dwarf, const DwarfEntry *type, GString *out) {
    bool is_const = false;
    type = unwrap(dwarf, type, &is_const);
    if (type && (is_pointer(type) || type->tag == DW_TAG_array_type))
        spell(dwarf, dwarf_type_of(dwarf, type), out);
    else
        g_string_append(out, !type ? "void" : type->name ? type->name : "struct");
    g_string_append(out, type && is_pointer(type) ? "*" : "");
    g_string_append(out, is_const ? " const" : "");
}

static Parameter read_array(const LayoutReader *reader, const DwarfEntry *array, const DwarfEntry *dimension) {
    if (!dimension)
        return read_type(reader, dwarf_type_of(reader->dwarf, array));
    const Field element = {.type = read_array(reader, array, dimension->next)};
    const uint32_t count = (uint32_t)dimension->count;
    return (Parameter){PARAMETER_OPAQUE,
                       .size = count * element.type.size,
                       .spelling = arena_printf(reader->arena, "array of %u %s", count, element.type.spelling),
                       .aggregate = AGGREGATE_ARRAY,
                       .field_count = count,
                       .fields = ARENA_COPY(reader->arena, &element)};
}

static void read_members(const LayoutReader *reader, const DwarfEntry *type, Parameter *whole) {
    g_autoptr(GArray) fields = g_array_new(false, false, sizeof(Field));
    whole->aggregate = type->tag == DW_TAG_union_type ? AGGREGATE_UNION : AGGREGATE_STRUCT;
    for (const DwarfEntry *member = type->first_child; member; member = member->next) {
        if ((member->tag != DW_TAG_member && member->tag != DW_TAG_inheritance) ||
            (!member->has_offset && whole->aggregate != AGGREGATE_UNION))
            continue;
        const bool has_name = member->name && *member->name && !g_str_has_prefix(member->name, BASE_CLASS_PREFIX);
        Field field = {has_name ? arena_strdup(reader->arena, member->name) : NULL, (uint32_t)member->offset,
                       read_type(reader, dwarf_type_of(reader->dwarf, member))};
        if (member->is_bit_field)
            field.type.aggregate = AGGREGATE_BIT_FIELD;
        g_array_append_val(fields, field);
    }
    whole->field_count = fields->len;
    whole->fields = arena_copy(reader->arena, fields->data, fields->len * sizeof(Field));
}

static Parameter describe_type(const LayoutReader *reader, const DwarfEntry *type) {
    static const DType INTEGERS[] = {[1] = DTYPE_I8, [2] = DTYPE_I16, [4] = DTYPE_I32, [8] = DTYPE_I64};
    if (type->tag == DW_TAG_array_type)
        return read_array(reader, type, type->first_child);
    if (type->tag == DW_TAG_enumeration_type && type->type)
        return read_type(reader, dwarf_type_of(reader->dwarf, type));
    g_autoptr(GString) spelling = g_string_new(NULL);
    spell(reader->dwarf, type, spelling);
    Parameter parameter =
        signature_describe(spelling->str, is_pointer(type) ? sizeof(void *) : (uint32_t)type->size, reader->arena);
    if (type->tag == DW_TAG_enumeration_type && type->size < G_N_ELEMENTS(INTEGERS))
        return (Parameter){PARAMETER_NUMBER, INTEGERS[type->size], true, false, parameter.size, parameter.spelling};
    if (parameter.kind == PARAMETER_OPAQUE && strcmp(parameter.spelling, TENSOR_MAP_TYPE) != 0 &&
        (type->tag == DW_TAG_structure_type || type->tag == DW_TAG_class_type || type->tag == DW_TAG_union_type))
        read_members(reader, type, &parameter);
    return parameter;
}

static HandleType handle_type_of(const Dwarf *dwarf, const DwarfEntry *type) {
    for (const DwarfEntry *plain = unwrap(dwarf, type, &(bool){false}); type != plain;
         type = dwarf_type_of(dwarf, type)) {
        if (g_strcmp0(type->name, "cudaTextureObject_t") == 0 || g_strcmp0(type->name, "CUtexObject") == 0)
            return HANDLE_TEXTURE;
        if (g_strcmp0(type->name, "cudaSurfaceObject_t") == 0 || g_strcmp0(type->name, "CUsurfObject") == 0)
            return HANDLE_SURFACE;
    }
    return HANDLE_NONE;
}

static Parameter read_type(const LayoutReader *reader, const DwarfEntry *type) {
    const HandleType handle_type = handle_type_of(reader->dwarf, type);
    if (handle_type != HANDLE_NONE)
        return (Parameter){PARAMETER_NUMBER,
                           DTYPE_U64,
                           true,
                           .size = sizeof(uint64_t),
                           .spelling = handle_type == HANDLE_TEXTURE ? "cudaTextureObject_t" : "cudaSurfaceObject_t",
                           .handle_type = handle_type};
    type = unwrap(reader->dwarf, type, &(bool){false});
    if (!type)
        return (Parameter){PARAMETER_OPAQUE, .spelling = "void"};
    const Parameter *known = g_hash_table_lookup(reader->known, type);
    if (known)
        return *known;
    const Parameter parameter = describe_type(reader, type);
    g_hash_table_insert(reader->known, (gpointer)type, g_memdup2(&parameter, sizeof parameter));
    return parameter;
}

static void read_parameter_types(Inventory *debug, const KernelInfo *in_debug, Arena *arena, GArray *types) {
    if (!debug->dwarf)
        debug->dwarf = dwarf_read(g_bytes_get_data(debug->image.codes->pdata[0], NULL));
    g_autoptr(GHashTable) known = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const LayoutReader reader = {debug->dwarf, arena, known};
    const DwarfEntry *function = g_hash_table_lookup(debug->dwarf->functions, in_debug->symbol);
    if (!function)
        function = g_hash_table_lookup(debug->dwarf->functions, symbol_without_file(in_debug->symbol));
    for (const DwarfEntry *child = function ? function->first_child : NULL; child; child = child->next)
        if (child->tag == DW_TAG_formal_parameter)
            g_array_append_vals(types, (Parameter[]){read_type(&reader, dwarf_type_of(debug->dwarf, child))}, 1);
}

void inventory_add_layouts(Inventory *inventory, const KernelInfo *kernel, Inventory *debug,
                           const KernelInfo *in_debug) {
    Routine *routine = g_hash_table_lookup(inventory->routines, kernel->symbol);
    if (routine->has_layouts)
        return;
    routine->has_layouts = true;
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(Parameter));
    if (in_debug)
        read_parameter_types(debug, in_debug, inventory->arena, types);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const Parameter *type = types->len == kernel->parameter_count ? &g_array_index(types, Parameter, i) : NULL;
        Parameter *own = &routine->parameters[i];
        if (!type || type->size != own->size) {
            own->lacks_layout = own->kind == PARAMETER_OPAQUE || own->kind == PARAMETER_UNKNOWN;
        } else if (type->handle_type != HANDLE_NONE) {
            *own = *type;
        } else if (type->aggregate != AGGREGATE_NONE) {
            const char *spelling = own->spelling ? own->spelling : type->spelling;
            *own = *type;
            own->spelling = spelling;
        }
    }
}
