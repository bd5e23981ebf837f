// Demangles C++ names, normalises them, and reads the types of parameters from them.
#include "signature.h"

#include "inputs.h"

#include <stdlib.h>
#include <string.h>

// A form in which spellings of one C++ name compare equal.
static char *name_normalize(const char *name) {
    GString *text = g_string_new(NULL);
    bool in_number = false;
    for (const char *at = name; *at; at++) {
        if (at == name || !is_name_character(at[-1]))
            in_number = g_ascii_isdigit(*at);
        if (!g_ascii_isspace(*at) && !(in_number && strchr("uUlL", *at)))
            g_string_append_c(text, *at);
    }
    g_string_replace(text, "unsignedint", "unsigned", 0);
    if (g_str_has_prefix(text->str, "::"))
        g_string_erase(text, 0, 2);
    return g_string_free(text, false);
}

char *name_identifier(const char *name) {
    g_autofree char *plain = g_strndup(name, strcspn(name, "<"));
    char *colon = strrchr(plain, ':');
    return g_strdup(g_strstrip(colon ? colon + 1 : plain));
}

// From the C++ runtime, which is linked statically. <cxxabi.h> is for C++ only.
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

static const struct {
    const char *name;
    DType dtype;
} NUMBER_TYPES[] = {
    {"char", DTYPE_I8},
    {"signed char", DTYPE_I8},
    {"unsigned char", DTYPE_U8},
    {"short", DTYPE_I16},
    {"unsigned short", DTYPE_U16},
    {"char16_t", DTYPE_U16},
    {"int", DTYPE_I32},
    {"unsigned int", DTYPE_U32},
    {"char32_t", DTYPE_U32},
    {"long", DTYPE_I64},
    {"unsigned long", DTYPE_U64},
    {"wchar_t", DTYPE_I32},
    {"long long", DTYPE_I64},
    {"char8_t", DTYPE_U8},
    {"unsigned long long", DTYPE_U64},
    {"__half", DTYPE_F16},
    {"__nv_bfloat16", DTYPE_BF16},
    {"_Float16", DTYPE_F16},
    {"float", DTYPE_F32},
    {"double", DTYPE_F64},
    {"__nv_fp8_e4m3", DTYPE_F8E4M3},
    {"__nv_fp8_e5m2", DTYPE_F8E5M2},
};

// The scopes that a compiler makes up for what has internal linkage cannot be written in source.
static void erase_hidden_scopes(GString *text) {
    g_string_replace(text, "(anonymous namespace)::", "", 0);
    for (const char *start; (start = strstr(text->str, "_INTERNAL_"));) {
        const char *end = start;
        while (is_name_character(*end))
            end++;
        if (!g_str_has_prefix(end, "::") || (start > text->str && is_name_character(start[-1])))
            break;
        g_string_erase(text, start - text->str, end + 2 - start);
    }
}

// Such a symbol has the form __nv_static_LENGTH_IDENTITY_SYMBOL.
const char *symbol_without_file(const char *symbol) {
    static const char PREFIX[] = "__nv_static_";
    if (!g_str_has_prefix(symbol, PREFIX))
        return symbol;
    char *rest = NULL;
    const uint64_t length = g_ascii_strtoull(symbol + strlen(PREFIX), &rest, 10);
    return strlen(rest) > 2 && length < strlen(rest) - 2 ? rest + length + 2 : symbol;
}

// "void ops::scale<float>(float*, int)", or NULL.
static char *declaration_of(const char *symbol) {
    symbol = symbol_without_file(symbol);
    // Without the prefix, a kernel called "f" would be read as the type float.
    if (!g_str_has_prefix(symbol, "_Z"))
        return NULL;
    char *plain = __cxa_demangle(symbol, NULL, NULL, NULL);
    if (!plain)
        return NULL;
    GString *text = g_string_new(plain);
    free(plain);
    erase_hidden_scopes(text);
    return g_string_free(text, false);
}

// The last `wanted` before `end` that no brackets enclose, or NULL. Within parentheses, '<' may be an operator.
static char *find_last_outside(const char *start, char *end, char wanted) {
    int parentheses = 0;
    int angles = 0;
    while (end-- > start) {
        parentheses += (*end == ')') - (*end == '(');
        if (!parentheses)
            angles += (*end == '>') - (*end == '<');
        if (*end == wanted && !parentheses && !angles)
            return end;
    }
    return NULL;
}

// Cuts the parameters off a declaration and returns them, or NULL if it is no function.
static char *cut_parameters(char *declaration) {
    char *end = strchr(declaration, '\0');
    char *open = g_str_has_suffix(declaration, ")") ? find_last_outside(declaration, end, '(') : NULL;
    if (!open)
        return NULL;
    end[-1] = *open = '\0';
    return open + 1;
}

static char *name_in_declaration(char *declaration) {
    cut_parameters(declaration);
    const char *after_result = find_last_outside(declaration, strchr(declaration, '\0'), ' ');
    return g_strdup(after_result ? after_result + 1 : declaration);
}

char *demangle(const char *symbol) {
    g_autofree char *declaration = declaration_of(symbol);
    return declaration ? name_in_declaration(declaration) : g_strdup(symbol_without_file(symbol));
}

bool symbol_has_name(const char *symbol, const char *name) {
    g_autofree char *plain = demangle(symbol);
    g_autofree char *own = name_normalize(plain);
    g_autofree char *wanted = name_normalize(name);
    return strcmp(own, wanted) == 0 || strcmp(symbol, name) == 0;
}

static bool cut_suffix(char *text, const char *suffix) {
    const bool has_suffix = g_str_has_suffix(text, suffix);
    if (has_suffix)
        text[strlen(text) - strlen(suffix)] = '\0';
    return has_suffix;
}

// The last template argument is &k, &ops::k, &(k(int)) or &(void k<1>(int)).
char *name_in_probe(const char *symbol) {
    g_autofree char *declaration = declaration_of(symbol);
    char *comma = declaration && cut_suffix(declaration, ">()")
                      ? find_last_outside(declaration, strchr(declaration, '\0'), ',')
                      : NULL;
    if (!comma)
        return NULL;
    char *address = g_strchomp(comma + strspn(comma, ", &"));
    return name_in_declaration(address + (*address == '(' && cut_suffix(address, ")")));
}

// Cuts restrict, volatile and const off the end of a type, and returns whether const was among them.
static bool cut_qualifiers(char *type) {
    cut_suffix(type, " restrict");
    cut_suffix(type, " volatile");
    return cut_suffix(type, " const");
}

static bool find_dtype(const char *type, DType *dtype) {
    for (size_t i = 0; i < G_N_ELEMENTS(NUMBER_TYPES); i++) {
        if (strcmp(type, NUMBER_TYPES[i].name) == 0) {
            *dtype = NUMBER_TYPES[i].dtype;
            return true;
        }
    }
    return false;
}

// The lanes of float4, double4_32a, __half2 or __nv_bfloat162.
static bool find_lane_dtype(const char *type, DType *dtype) {
    static const char *const VECTORS[] = {[DTYPE_F16] = "^__half2$",
                                          [DTYPE_BF16] = "^__nv_bfloat162$",
                                          [DTYPE_F32] = "^float[1-4]$",
                                          [DTYPE_F64] = "^double[1-4](_\\d+a)?$"};
    for (size_t i = 0; i < G_N_ELEMENTS(VECTORS) && strpbrk(type, "1234"); i++) {
        if (VECTORS[i] && matches(VECTORS[i], type)) {
            *dtype = (DType)i;
            return true;
        }
    }
    return false;
}

static Parameter pointer_to(char *target, Arena *arena) {
    if (strcmp(target, "CUgraphExec_st") == 0)
        return (Parameter){.kind = PARAMETER_GRAPH, .size = sizeof(void *), .spelling = "cudaGraphExec_t"};
    Parameter pointer = {.kind = PARAMETER_POINTER, .size = sizeof(void *), .is_const = cut_qualifiers(target)};
    pointer.is_pointer_table = g_str_has_suffix(target, "*") && !g_str_has_suffix(target, " const*");
    pointer.has_dtype = strcmp(target, "char") != 0 && find_dtype(target, &pointer.dtype);
    pointer.is_vector = find_lane_dtype(target, &pointer.dtype);
    pointer.spelling = g_str_has_suffix(target, "*")
                           ? arena_printf(arena, "%s%s *", target, pointer.is_const ? " const" : "")
                           : arena_printf(arena, "%s%s *", pointer.is_const ? "const " : "", target);
    return pointer;
}

static Parameter describe(char *type, uint32_t size, bool is_resolved, Arena *arena) {
    cut_qualifiers(type);
    if (cut_suffix(type, "*") || cut_suffix(type, "&"))
        return pointer_to(type, arena);
    Parameter parameter = {.kind = PARAMETER_OPAQUE, .size = size, .spelling = arena_strdup(arena, type)};
    const char *declarator = find_last_outside(type, strchr(type, '\0'), '(');
    if (find_dtype(type, &parameter.dtype)) {
        parameter.kind = PARAMETER_NUMBER;
        parameter.has_dtype = true;
        parameter.size = dtype_size(parameter.dtype);
    } else if (strcmp(type, "bool") == 0) {
        parameter.kind = PARAMETER_BOOL;
    } else if (declarator && strstr(type, " (*")) {
        parameter.kind = PARAMETER_POINTER;
        parameter.is_const = strstr(type, " const (*)") != NULL;
    } else if (!is_resolved && (declarator || strstr(type, ">::"))) {
        // Traits<T>::type may stand for anything.
        return (Parameter){.kind = PARAMETER_UNKNOWN, .size = size};
    }
    return parameter;
}

Parameter signature_describe(char *type, uint32_t size, Arena *arena) {
    return describe(type, size, true, arena);
}

GPtrArray *signature_types(const char *symbol) {
    GPtrArray *types = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *declaration = declaration_of(symbol);
    if (declaration && g_str_has_prefix(declaration, "void " SIGNATURE_PROBE "<"))
        cut_suffix(declaration, ">()");
    char *list = declaration ? cut_parameters(declaration) : NULL;
    for (char *comma = list; comma;) {
        comma = find_last_outside(list, strchr(list, '\0'), ',');
        const char *type = g_strstrip(comma ? comma + 1 : list);
        if (*type)
            g_ptr_array_insert(types, 0, g_strdup(type));
        if (comma)
            *comma = '\0';
    }
    return types;
}

void signature_read(const char *symbol, Parameter *parameters, uint32_t count, Arena *arena) {
    g_autoptr(GPtrArray) types = signature_types(symbol);
    const bool is_probe = strstr(symbol, SIGNATURE_PROBE);
    for (uint32_t i = 0; types->len == count && i < count; i++) {
        const Parameter parameter = describe(types->pdata[i], parameters[i].size, is_probe, arena);
        if (parameter.size == parameters[i].size)
            parameters[i] = parameter;
    }
}
