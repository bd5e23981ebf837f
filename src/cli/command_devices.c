// The command line of `cugraphrun devices`.
#include "cli.h"

#include "gpu/build.h"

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

ExitStatus command_devices(char **argv) {
    const Usage usage = {"", "Lists the GPUs, and the node types and features that each can run.", OPTIONS_JSON};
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
    print_devices(reports, (uint32_t)found, diags, options.report.form);
    return diag_status(diags);
}
