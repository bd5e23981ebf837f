// Writes the C++ around a user's source that instantiates the kernels that are wanted and wraps the library calls.
#include "nvcc.h"
#include "signature.h"

#include <inttypes.h>

// These come before the user's source, whose macros could change them. They need C++11 alone.
// clang-format off
static const char PROBES[] =
    PASSED_TEMPLATE
    "template <class T> struct cugraphrun_value { typedef T type; };\n"
    "template <class T> struct cugraphrun_value<const T> : cugraphrun_value<T> {};\n"
    "template <class T> struct cugraphrun_value<T &> : cugraphrun_value<T> {};\n"
    "template <class T> struct cugraphrun_value<T &&> : cugraphrun_value<T> {};\n"
    "template <class T> struct cugraphrun_plain : cugraphrun_passed<typename cugraphrun_value<T>::type> {};\n"
    "template <unsigned long long Id, class... T> __global__ void " PARAMETERS_PROBE "(T... arguments) {}\n"
    "template <unsigned long long Id, class Kernel, Kernel> __global__ void " NAME_PROBE "() {}\n"
    "template <unsigned long long Id, class... T> void *cugraphrun_probe() {\n"
    "    void (*probe)(T...) = " PARAMETERS_PROBE "<Id, T...>;\n"
    "    return (void *)probe;\n"
    "}\n"
    "template <unsigned long long Id, class Result, class... T> void *cugraphrun_ask(Result (*)(T...)) {\n"
    "    return cugraphrun_probe<Id, typename cugraphrun_plain<T>::type...>();\n"
    "}\n"
    "template <unsigned long long Id, class Result, class... T> void *cugraphrun_ask_call(Result (*)(cudaStream_t, T...)) {\n"
    "    return cugraphrun_probe<Id, typename cugraphrun_plain<T>::type...>();\n"
    "}\n"
    "extern \"C\" __global__ void " ANCHOR_KERNEL "() {}\n";

// A function that returns an enum, as CUDA's libraries do, has failed unless that is 0.
static const char CALLS[] =
    "#include <exception>\n"
    "#define CUGRAPHRUN_EXPORT extern \"C\" __attribute__((visibility(\"default\")))\n"
    "template <int... I> struct cugraphrun_indexes {};\n"
    "template <int N, int... I> struct cugraphrun_count : cugraphrun_count<N - 1, N - 1, I...> {};\n"
    "template <int... I> struct cugraphrun_count<0, I...> : cugraphrun_indexes<I...> {};\n"
    "template <class T> struct cugraphrun_argument {\n"
    "    alignas(T) char bytes[sizeof(T)];\n"
    "    explicit cugraphrun_argument(const void *from) { __builtin_memcpy(bytes, from, sizeof bytes); }\n"
    "    T &get() { return *reinterpret_cast<T *>(bytes); }\n"
    "};\n"
    "template <class Result, bool = __is_enum(Result)> struct cugraphrun_status {\n"
    "    template <class F, class... T> static long long of(F f, T &&...t) { return f(static_cast<T &&>(t)...), 0; }\n"
    "};\n"
    "template <class Result> struct cugraphrun_status<Result, true> {\n"
    "    template <class F, class... T> static long long of(F f, T &&...t) { return (long long)f(static_cast<T &&>(t)...); }\n"
    "};\n"
    "template <class Result, class... T, int... I>\n"
    "long long cugraphrun_unpack(Result (*f)(cudaStream_t, T...), cudaStream_t stream, void **args, cugraphrun_indexes<I...>) {\n"
    "    return cugraphrun_status<Result>::of(\n"
    "        f, stream, static_cast<T>(cugraphrun_argument<typename cugraphrun_value<T>::type>(args[I]).get())...);\n"
    "}\n"
    "template <class Result, class... T>\n"
    "void cugraphrun_call(Result (*f)(cudaStream_t, T...), cudaStream_t stream, void **args, char *problem, unsigned long room) {\n"
    "    cudaGetLastError();\n"
    "    try {\n"
    "        const long long status = cugraphrun_unpack(f, stream, args, cugraphrun_count<sizeof...(T)>());\n"
    "        const cudaError_t error = cudaGetLastError();\n"
    "        if (error)\n"
    "            __builtin_snprintf(problem, room, \"met %s: %s\", cudaGetErrorName(error), cudaGetErrorString(error));\n"
    "        else if (status)\n"
    "            __builtin_snprintf(problem, room, \"returned the status %lld\", status);\n"
    "    } catch (const std::exception &exception) {\n"
    "        __builtin_snprintf(problem, room, \"threw an exception: %s\", exception.what());\n"
    "    } catch (...) {\n"
    "        __builtin_snprintf(problem, room, \"threw something that is no std::exception\");\n"
    "    }\n"
    "}\n"
    "CUGRAPHRUN_EXPORT cudaFunction_t " LOADER_SYMBOL "() {\n"
    "    cudaFunction_t function = 0;\n"
    "    return cudaGetFuncBySymbol(&function, (const void *)" ANCHOR_KERNEL ") ? 0 : function;\n"
    "}\n";
// clang-format on

char *call_key(const char *name) {
    return g_strconcat("call;", name, NULL);
}

// The number that a question's probes carry. It depends on the name alone, so that it is the same for code from the
// cache.
static uint64_t question_id(const char *name, bool is_call) {
    g_autofree char *key = is_call ? call_key(name) : g_strdup(name);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    digest[15] = '\0';
    return g_ascii_strtoull(digest, NULL, 16);
}

char *call_entry_symbol(const char *name) {
    return g_strdup_printf("cugraphrun_call_%" PRIu64, question_id(name, true));
}

char *probe_mark(const char *probe, const NameQuery *question) {
    return g_strdup_printf("%sILy%" PRIu64 "E", probe, question_id(question->name, question->is_call));
}

static void append_question(GString *out, const NameQuery *question, bool has_host_code) {
    const char *name = question->name;
    const uint64_t id = question_id(name, question->is_call);
    g_string_append_printf(out, "void *cugraphrun_asked_%" PRIu64 "[] = {cugraphrun_ask%s<%" PRIu64 "ull>(&%s)", id,
                           question->is_call ? "_call" : "", id, name);
    if (!question->is_call)
        g_string_append_printf(out, ", (void *)&" NAME_PROBE "<%" PRIu64 "ull, decltype(&%s), &%s>", id, name, name);
    g_string_append(out, "};");
    g_autofree char *symbol = call_entry_symbol(name);
    if (question->is_call && has_host_code)
        g_string_append_printf(out,
                               " CUGRAPHRUN_EXPORT void %s(cudaStream_t cugraphrun_s, void **cugraphrun_a, char "
                               "*cugraphrun_p) { cugraphrun_call(&%s, cugraphrun_s, cugraphrun_a, cugraphrun_p, %d); }",
                               symbol, name, CALL_PROBLEM_BYTES);
}

char *nvcc_source(const ProgramRequest *request, const char *includes, bool has_host_code) {
    g_autofree char *own = program_source(request->module);
    GString *out = g_string_new(PROBES);
    g_string_append_printf(out, "%s%s%s\n\n#line 1 \"" NAME_MAP "\"\n", has_host_code ? CALLS : "", includes, own);
    for (uint32_t i = 0; i < request->questions->len; i++) {
        if (g_array_index(request->questions, NameQuery, i).is_asked)
            append_question(out, &g_array_index(request->questions, NameQuery, i), has_host_code);
        g_string_append_c(out, '\n');
    }
    return g_string_free(out, false);
}
