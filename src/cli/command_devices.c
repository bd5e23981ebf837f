// The command line of `cugraphrun devices`.
#include "cli.h"

#include "gpu/build.h"
#include "measure/sample.h"
#include "observe/observe.h"

static DeviceReport describe(const Device *device, Arena *arena) {
    Ability *abilities = ARENA_NEW(arena, Ability, FEATURE_COUNT + 1);
    uint32_t count = 0;
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!feature_name(feature))
            continue;
        char *lack = feature_lack(device, feature);
        arena_adopt(arena, lack);
        abilities[count++] = (Ability){feature_name(feature), (int)feature < NODE_TYPE_COUNT, lack};
    }
    abilities[count++] = (Ability){"vulkan_semaphores", false, semaphores_lack(device, arena)};
    return (DeviceReport){device->info, device_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), abilities,
                          count};
}

static const char *kept(Arena *arena, char *text) {
    arena_adopt(arena, text);
    return text;
}

static const char *find_library(Arena *arena, const char *name) {
    return kept(arena, library_locate((const char *const[]){name, NULL}));
}

// A part that can also be missing from the build says itself what to install.
static Prerequisite find_in_toolkit(Arena *arena, Prerequisite item, bool (*is_available)(Diagnostics *diags),
                                    const char *const *sonames) {
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(GPtrArray) names = toolkit_library_names(sonames);
    if (is_available(diags))
        item.path = kept(arena, library_locate((const char *const *)names->pdata));
    else
        item.help = arena_strdup(arena, diag_at(diags, 0)->help);
    return item;
}

static const Prerequisite *find_prerequisites(Arena *arena, const DeviceInfo *gpu) {
    static const char TOOLKIT[] = "install the CUDA Toolkit, or set CUDA_HOME to it";
    g_autoptr(Compiler) compiler = compiler_new(NULL);
    if (gpu)
        compiler_set_target(compiler,
                            (Target){arena_printf(arena, "sm_%d%d", gpu->major, gpu->minor), gpu->driver_version});
    const Prerequisite all[] = {
        {"driver", "running anything", find_library(arena, "libcuda.so.1"),
         "install NVIDIA's driver, for CUDA 12.8 or later"},
        {"NVRTC", "CUDA source", kept(arena, toolkit_nvrtc_path()), TOOLKIT},
        {"nvcc", "CUDA source with host code", kept(arena, toolkit_nvcc_path()), TOOLKIT},
        {"cudadevrt", "kernels that launch kernels", kept(arena, toolkit_device_runtime()), TOOLKIT},
        {"C compiler", "host functions in C", kept(arena, host_compiler_path()), "install gcc or clang, or set CC"},
        find_in_toolkit(arena, (Prerequisite){"CUPTI", "--profile, capture"}, profiler_load, CUPTI_SONAMES),
        find_in_toolkit(arena, (Prerequisite){"Sanitizer API", "--observe, --relax"}, sanitizer_is_available,
                        SANITIZER_SONAMES),
        {"NVML", "warnings of throttling", find_library(arena, "libnvidia-ml.so.1"), "it comes with the driver"},
        {"Vulkan", "semaphores", find_library(arena, "libvulkan.so.1"), "install libvulkan1 or vulkan-loader"},
        {"gnuplot", "--plot", kept(arena, g_find_program_in_path("gnuplot")), "install gnuplot"},
        {0}};
    return arena_copy(arena, all, sizeof all);
}

ExitStatus command_devices(char **argv) {
    const Usage usage = {"", "Lists the GPUs and what each can run, and where the compilers and libraries were found.",
                         OPTIONS_JSON};
    g_auto(Options) options = {0};
    if (!options_parse(argv, &usage, &options))
        return STATUS_BAD_INPUT;
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(Arena) arena = arena_new();
    const int count = device_count(diags);
    DeviceReport *reports = ARENA_NEW(arena, DeviceReport, count);
    int found = 0;
    for (; found < count; found++) {
        g_autoptr(Device) device = device_find(found, diags);
        if (!device)
            break;
        reports[found] = describe(device, arena);
    }
    print_devices(reports, (uint32_t)found, find_prerequisites(arena, found ? &reports->info : NULL), diags,
                  options.report.form);
    return diag_status(diags);
}
