// Checks arguments against a signature, and records the type of each number and the mode of each view.
#include "arguments.h"

const Parameter UNKNOWN_PARAMETER = {PARAMETER_UNKNOWN};

char *site_text(const ArgumentSite *site) {
    return site->field ? g_strdup_printf("the field '%s' of argument %u of '%s'", site->field, site->position,
                                         site->function->name)
                       : g_strdup_printf("argument %u of '%s'", site->position, site->function->name);
}

Diagnostic *report_mismatch(const ArgumentSite *site, const Parameter *parameter, const Argument *argument,
                            const char *given) {
    g_autofree char *subject = site_text(site);
    g_autofree char *wanted = parameter->spelling ? g_strdup_printf("'%s'", parameter->spelling)
                                                  : g_strdup_printf("%u bytes", parameter->size);
    return diag_error(site->diags, DIAG_ARGUMENTS, argument->place, "%s takes %s, and is given %s", subject, wanted,
                      given);
}

static bool require_size(const ArgumentSite *site, const Parameter *parameter, const Argument *argument) {
    const uint32_t size = argument_size(argument);
    // A size of 0 is an unknown one, except in an array of no elements.
    if (parameter->size == size || (!parameter->size && parameter->aggregate != AGGREGATE_ARRAY))
        return true;
    g_autofree char *given = g_strdup_printf("%u byte%s", size, plural(size));
    Diagnostic *error = report_mismatch(site, parameter, argument, given);
    if (parameter->spelling)
        diag_help(error, "'%s' has %u bytes", parameter->spelling, parameter->size);
    return false;
}

static bool convert_number(const ArgumentSite *site, const Parameter *parameter, Argument *argument, DType dtype) {
    uint64_t element = 0;
    const bool fits = dtype_store(dtype, argument->number, &element);
    if (fits && (parameter->kind != PARAMETER_BOOL || element <= 1)) {
        argument->is_typed = false;
        argument->dtype = dtype;
        return true;
    }
    g_autofree char *given = g_strdup_printf("%s, which does not fit", number_format(argument->number).text);
    Diagnostic *error = report_mismatch(site, parameter, argument, given);
    if (!dtype_is_real(dtype) && !number_make_whole(&argument->number))
        diag_help(error, "a whole number is needed: round with ceil(...) or floor(...), or divide with //");
    return false;
}

static bool bind_number(const ArgumentSite *site, const Parameter *parameter, Argument *argument) {
    switch (parameter->kind) {
    case PARAMETER_NUMBER:
        return convert_number(site, parameter, argument, parameter->dtype);
    case PARAMETER_BOOL:
        return convert_number(site, parameter, argument, DTYPE_U8);
    case PARAMETER_POINTER:
    case PARAMETER_GRAPH:
        diag_help(report_mismatch(site, parameter, argument, "a number"), "pass %s, or null",
                  parameter->kind == PARAMETER_POINTER ? "a buffer" : "a name from 'graphs'");
        return false;
    default:
        if (argument->is_typed)
            return require_size(site, parameter, argument);
        diag_help(diag_error(site->diags, DIAG_ARGUMENTS, argument->place,
                             "the type of this number, in argument %u of '%s', cannot be known", site->position,
                             site->function->name),
                  "say it, as in i32(3) or f32(0.5)%s",
                  parameter->kind == PARAMETER_OPAQUE ? ", or pass a struct as {struct: [...]}" : "");
        return false;
    }
}

// Bytes stand for anything, and anything for bytes. Integers of one size differ in no way that matters here.
static bool is_alike(DType pointee, DType element) {
    if (pointee == element || pointee == DTYPE_U8 || element == DTYPE_U8)
        return true;
    return dtype_size(pointee) == dtype_size(element) && !dtype_is_real(pointee) && !dtype_is_real(element);
}

static bool is_tensor_map(const Parameter *parameter) {
    return g_strcmp0(parameter->spelling, TENSOR_MAP_TYPE) == 0;
}

// A texture, a surface and a conditional's handle are all of this type, unless the compiler was asked for layouts.
static bool is_wide_unsigned(const Parameter *parameter) {
    return parameter->kind == PARAMETER_NUMBER && parameter->dtype == DTYPE_U64;
}

// For a parameter that is no pointer, and is given a view.
static bool refuse_address(const ArgumentSite *site, const Parameter *parameter, const Argument *argument) {
    const char *name = plan_buffer(site->plan, argument->view.buffer)->name;
    Diagnostic *error = report_mismatch(site, parameter, argument, "an address");
    if (is_tensor_map(parameter))
        diag_help(error, "write {tensor_map: %s, box: [...]}", name);
    else if (parameter->handle_type != HANDLE_NONE)
        diag_help(error, "write {%s: %s}", parameter->handle_type == HANDLE_TEXTURE ? "texture" : "surface", name);
    else if (is_wide_unsigned(parameter))
        diag_help(error,
                  "a texture is {texture: %s} and a surface {surface: %s}; only an integer that holds an address takes "
                  "{struct: [%s]}",
                  name, name, name);
    else
        diag_help(error, "a view in 'args' is its address, never its contents; to force it, write {struct: [%s]}",
                  name);
    return false;
}

static bool bind_view(const ArgumentSite *site, const Parameter *parameter, Argument *argument) {
    const Buffer *buffer = plan_buffer(site->plan, argument->view.buffer);
    const SymbolKind user = site->function->kind;
    if (!(user == SYMBOL_HOST_FUNCTION
              ? require_host_visible(site->plan, argument->view.buffer, DIAG_ARGUMENTS, argument->place,
                                     "a host function", site->diags)
              : require_gpu_visible(site->plan, argument->view.buffer, DIAG_ARGUMENTS, argument->place,
                                    user == SYMBOL_CALL ? "a library call" : "a kernel", site->diags)))
        return false;
    if (parameter->kind == PARAMETER_UNKNOWN)
        return require_size(site, parameter, argument);
    if (parameter->kind != PARAMETER_POINTER)
        return refuse_address(site, parameter, argument);
    // A kernel only reads a const table of pointers, but what it writes through them may lie in the table's buffer.
    argument->mode = !parameter->is_const ? ACCESS_WRITE : parameter->is_pointer_table ? ACCESS_UNKNOWN : ACCESS_READ;
    if (parameter->is_vector && !is_alike(parameter->dtype, buffer->dtype)) {
        g_autofree char *subject = site_text(site);
        diag_help(diag_warning(site->diags, DIAG_ARGUMENTS, argument->place,
                               "%s takes '%s', and is given '%s', which holds %s", subject, parameter->spelling,
                               buffer->name, dtype_name(buffer->dtype)),
                  "give '%s' the dtype %s, or u8 if it is raw memory", buffer->name, dtype_name(parameter->dtype));
    }
    if (!parameter->has_dtype)
        return true;
    if (!is_alike(parameter->dtype, buffer->dtype)) {
        g_autofree char *given = g_strdup_printf("'%s', which holds %s", buffer->name, dtype_name(buffer->dtype));
        diag_help(report_mismatch(site, parameter, argument, given), "give '%s' the dtype %s", buffer->name,
                  dtype_name(parameter->dtype));
        return false;
    }
    if (view_address_for_alignment(site->plan, argument->view) % dtype_size(parameter->dtype) == 0)
        return true;
    report_mismatch(site, parameter, argument, "an address that is not aligned for it");
    return false;
}

static bool bind_handle(const ArgumentSite *site, const Parameter *parameter, const Argument *argument) {
    const Node *node = plan_conditional(site->plan, argument->handle);
    if (node->conditional->formula) {
        diag_help(diag_error(site->diags, DIAG_ARGUMENTS, argument->place,
                             "'%s' cannot be an argument, because its condition reads buffers", node->name),
                  "give it a constant, such as 'while: 1', and let kernels set it");
        return false;
    }
    if (parameter->kind == PARAMETER_UNKNOWN)
        return require_size(site, parameter, argument);
    if (is_wide_unsigned(parameter) && parameter->handle_type == HANDLE_NONE)
        return true;
    diag_help(report_mismatch(site, parameter, argument, "a conditional's handle"),
              "declare it as cudaGraphConditionalHandle");
    return false;
}

static bool bind_device_node(const ArgumentSite *site, const Parameter *parameter, const Argument *argument) {
    if (parameter->kind == PARAMETER_UNKNOWN)
        return require_size(site, parameter, argument);
    if (parameter->kind == PARAMETER_POINTER && !parameter->has_dtype)
        return true;
    diag_help(report_mismatch(site, parameter, argument, "a node's handle"), "declare it as cudaGraphDeviceNode_t");
    return false;
}

// A kernel's code shows whether it loads or stores through descriptors of a kind, but not through which of several.
static AccessMode descriptor_mode(const ArgumentSite *site, ArgumentKind kind) {
    const uint32_t uses = site->function->kernel->descriptor_uses;
    const bool is_map = kind == ARGUMENT_TENSOR_MAP;
    if (kind == ARGUMENT_TEXTURE)
        return ACCESS_READ;
    if (!(uses & USES_KNOWN))
        return ACCESS_UNKNOWN;
    if (!(uses & (is_map ? USES_TENSOR_STORE : USES_SURFACE_STORE)))
        return ACCESS_READ;
    const bool loads = uses & (is_map ? USES_TENSOR_LOAD : USES_SURFACE_LOAD);
    return loads && arguments_count(site->all, kind) > 1 ? ACCESS_UNKNOWN : ACCESS_WRITE;
}

static bool bind_descriptor(const ArgumentSite *site, const Parameter *parameter, Argument *argument) {
    const bool is_map = argument->kind == ARGUMENT_TENSOR_MAP;
    const HandleType own = argument->kind == ARGUMENT_TEXTURE ? HANDLE_TEXTURE : HANDLE_SURFACE;
    const char *given = is_map ? "a tensor map" : own == HANDLE_TEXTURE ? "a texture" : "a surface";
    if (site->function->kind == SYMBOL_HOST_FUNCTION) {
        diag_error(site->diags, DIAG_ARGUMENTS, argument->place, "a host function cannot take %s", given);
        return false;
    }
    argument->mode = descriptor_mode(site, argument->kind);
    if (parameter->kind == PARAMETER_UNKNOWN || parameter->kind == PARAMETER_OPAQUE)
        return require_size(site, parameter, argument);
    if (!is_map && is_wide_unsigned(parameter) &&
        (parameter->handle_type == HANDLE_NONE || parameter->handle_type == own))
        return true;
    diag_help(report_mismatch(site, parameter, argument, given), "declare it as %s",
              is_map                  ? "const __grid_constant__ CUtensorMap"
              : own == HANDLE_TEXTURE ? "cudaTextureObject_t"
                                      : "cudaSurfaceObject_t");
    return false;
}

static bool bind_unknown_struct(const ArgumentSite *site, const Parameter *parameter, Argument *argument) {
    if (parameter->handle_type != HANDLE_NONE && argument->fields.count == 1 &&
        argument->fields.items->kind == ARGUMENT_VIEW)
        return refuse_address(site, parameter, argument->fields.items);
    if (argument->field_names) {
        if (parameter->kind == PARAMETER_OPAQUE || parameter->kind == PARAMETER_UNKNOWN)
            diag_help(diag_error(site->diags, DIAG_ARGUMENTS, argument->place,
                                 "the names of the fields of argument %u of '%s' are not known", site->position,
                                 site->function->name),
                      "%s; give the fields as a list, with typed numbers",
                      parameter->lacks_layout ? "the compiler does not describe them" : "only CUDA source has them");
        else
            report_mismatch(site, parameter, argument, "fields by name");
        return false;
    }
    if (parameter->lacks_layout)
        diag_warning(site->diags, DIAG_IGNORED, argument->place,
                     "the compiler does not describe the fields of argument %u of '%s', so only its size is checked",
                     site->position, site->function->name);
    bool ok = true;
    for (uint32_t i = 0; i < argument->fields.count; i++)
        ok &= bind_argument(site, &UNKNOWN_PARAMETER, &argument->fields.items[i]);
    return ok && require_size(site, parameter, argument);
}

bool bind_argument(const ArgumentSite *site, const Parameter *parameter, Argument *argument) {
    const bool is_of_graph = argument->kind == ARGUMENT_HANDLE || argument->kind == ARGUMENT_GRAPH;
    if (site->function->kind == SYMBOL_CALL && is_of_graph) {
        diag_error(site->diags, DIAG_ARGUMENTS, argument->place,
                   "a library call is also made outside the graph, so it cannot take a conditional or a graph");
        return false;
    }
    if (site->function->kind != SYMBOL_KERNEL && argument->kind == ARGUMENT_DEVICE_NODE) {
        diag_error(site->diags, DIAG_ARGUMENTS, argument->place, "only a kernel node can take the handle of a node");
        return false;
    }
    switch (argument->kind) {
    case ARGUMENT_DEVICE_NODE:
        return bind_device_node(site, parameter, argument);
    case ARGUMENT_TENSOR_MAP:
    case ARGUMENT_TEXTURE:
    case ARGUMENT_SURFACE:
        return bind_descriptor(site, parameter, argument);
    case ARGUMENT_NUMBER:
        return bind_number(site, parameter, argument);
    case ARGUMENT_VIEW:
        return bind_view(site, parameter, argument);
    case ARGUMENT_HANDLE:
        return bind_handle(site, parameter, argument);
    case ARGUMENT_NULL:
    case ARGUMENT_GRAPH:
        if (parameter->kind == PARAMETER_UNKNOWN)
            return require_size(site, parameter, argument);
        if (parameter->kind == PARAMETER_GRAPH ||
            (parameter->kind == PARAMETER_POINTER && (argument->kind == ARGUMENT_NULL || !parameter->has_dtype)))
            return true;
        report_mismatch(site, parameter, argument, argument->kind == ARGUMENT_NULL ? "null" : "a graph");
        return false;
    case ARGUMENT_STRUCT:
        if (parameter->aggregate == AGGREGATE_NONE)
            return bind_unknown_struct(site, parameter, argument);
        argument->fields.size = 0;
        if (!bind_struct(site, parameter, 0, argument))
            return false;
        argument->fields.size = parameter->size;
        return true;
    default:
        return require_size(site, parameter, argument);
    }
}

static void report_count(const ArgumentSite *site, const Node *node, const KernelInfo *kernel, uint32_t given) {
    const bool is_call = site->function->kind == SYMBOL_CALL;
    g_autoptr(GString) signature = g_string_new(is_call ? "cudaStream_t" : NULL);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        g_string_append(signature, signature->len ? ", " : "");
        if (parameter->spelling)
            g_string_append(signature, parameter->spelling);
        else
            g_string_append_printf(signature, "%u bytes", parameter->size);
    }
    diag_help(diag_error(site->diags, DIAG_ARGUMENTS, node_key_place(node, "args"),
                         "'%s' takes %u argument%s%s, and is given %u", site->function->name, kernel->parameter_count,
                         plural(kernel->parameter_count), is_call ? " after its stream" : "", given),
              "it is %s(%s)", site->function->name, signature->str);
}

bool bind_arguments(const Plan *plan, const Node *node, const KernelInfo *kernel, Arguments *arguments,
                    Diagnostics *diags) {
    ArgumentSite site = {plan, plan_symbol(plan, node_symbol(node)), .diags = diags, .all = arguments};
    if (kernel && kernel->parameter_count != arguments->count) {
        report_count(&site, node, kernel, arguments->count);
        return false;
    }
    bool ok = true;
    for (uint32_t i = 0; i < arguments->count; i++) {
        site.position = i + 1;
        ok &= bind_argument(&site, kernel ? &kernel->parameters[i] : &UNKNOWN_PARAMETER, &arguments->items[i]);
    }
    return ok;
}
