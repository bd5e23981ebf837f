// Makes a function of a shared object a library call, through a line of source that declares it and links the file.
#include "inputs.h"
#include "module.h"
#include "signature.h"

#include <string.h>

static const char *const C_TYPES[DTYPE_COUNT] = {
    [DTYPE_I8] = "signed char",
    [DTYPE_I16] = "short",
    [DTYPE_I32] = "int",
    [DTYPE_I64] = "long long",
    [DTYPE_U8] = "unsigned char",
    [DTYPE_U16] = "unsigned short",
    [DTYPE_U32] = "unsigned int",
    [DTYPE_U64] = "unsigned long long",
    [DTYPE_F16] = "__half",
    [DTYPE_BF16] = "__nv_bfloat16",
    [DTYPE_F32] = "float",
    [DTYPE_F64] = "double",
    [DTYPE_F8E4M3] = "__nv_fp8_e4m3",
    [DTYPE_F8E5M2] = "__nv_fp8_e5m2",
};

// False for a type that only its own header can declare.
static bool append_type(GString *out, const char *spelling, Arena *arena) {
    g_autofree char *text = g_strdup(spelling);
    const Parameter type = signature_describe(text, 0, arena);
    if (type.kind == PARAMETER_POINTER && !g_str_has_suffix(spelling, "&"))
        g_string_append_printf(out, ", %s%s *%s", type.is_const && !type.is_pointer_table ? "const " : "",
                               type.has_dtype ? C_TYPES[type.dtype] : "void",
                               !type.is_pointer_table ? ""
                               : type.is_const        ? "const *"
                                                      : "*");
    else if (type.kind == PARAMETER_NUMBER || type.kind == PARAMETER_BOOL)
        g_string_append_printf(out, ", %s", type.kind == PARAMETER_BOOL ? "bool" : C_TYPES[type.dtype]);
    else
        return false;
    return true;
}

Module *shared_call_wrap(Module *module, const char *name) {
    g_autoptr(GPtrArray) symbols = module_functions_named(module, name);
    const char *symbol = symbols->len == 1 ? symbols->pdata[0] : "";
    g_autoptr(GPtrArray) types = signature_types(symbol);
    if (!types->len || strcmp(types->pdata[0], "CUstream_st*") != 0 || !matches("^\\w+$", symbol))
        return NULL;
    g_autoptr(GString) source = g_string_new("void " WRAPPED_CALL "(cudaStream_t");
    for (uint32_t i = 1; i < types->len; i++)
        if (!append_type(source, types->pdata[i], module->compiler->arena))
            return NULL;
    g_string_append_printf(source, ") asm(\"%s\");\n", symbol);
    if (strstr(source->str, "__half") || strstr(source->str, "__nv_"))
        g_string_prepend(source, "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <cuda_fp8.h>\n");
    const ModuleSpec spec = {module->spec.name, MODULE_CUDA, .source = source->str,
                             .libraries = (const char *const[]){module->line_path, NULL}};
    Module *wrapper = compiler_module(module->compiler, &spec);
    module_want_call(wrapper, WRAPPED_CALL, false);
    return wrapper;
}
