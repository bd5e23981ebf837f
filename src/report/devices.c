// Prints the GPUs and what each can run, and the compilers and libraries that were found.
#include "forms.h"

#include "base/terminal.h"

static json_t *device_report_json(const DeviceReport *device, uint32_t index) {
    json_t *types = json_array();
    json_t *features = json_array();
    json_t *lacks = json_object();
    for (uint32_t i = 0; i < device->ability_count; i++) {
        const Ability *ability = &device->abilities[i];
        if (ability->lack)
            json_object_set_new(lacks, ability->name, json_text(ability->lack));
        else
            json_array_append_new(ability->is_node_type ? types : features, json_string(ability->name));
    }
    json_t *object = device_json(&device->info);
    json_object_update_new(object,
                           json_pack("{si sI si so so so}", "index", (int)index, "memory_bytes",
                                     (json_int_t)device->info.memory_bytes, "multiprocessors", device->multiprocessors,
                                     "node_types", types, "features", features, "unavailable", lacks));
    return object;
}

static void print_abilities(const DeviceReport *device, const char *label, bool of_node_types) {
    Line line = {label};
    for (uint32_t i = 0; i < device->ability_count; i++)
        if (device->abilities[i].is_node_type == of_node_types && !device->abilities[i].lack)
            line_add(&line, "%s", device->abilities[i].name);
    line_end(&line);
}

static void print_device(const DeviceReport *device, uint32_t index) {
    const DeviceInfo *info = &device->info;
    printf("%s%u: %s%s, sm_%d%d, %d SMs, %s, driver for CUDA %s\n", terminal_style(stdout, STYLE_BOLD), index,
           info->name, terminal_style(stdout, STYLE_PLAIN), info->major, info->minor, device->multiprocessors,
           format_bytes(info->memory_bytes).text, format_cuda_version(info->driver_version).text);
    print_abilities(device, "nodes", true);
    print_abilities(device, "features", false);
    for (uint32_t i = 0; i < device->ability_count; i++) {
        Line line = {"lacks"};
        if (device->abilities[i].lack)
            line_add(&line, "%s: needs %s", device->abilities[i].name, device->abilities[i].lack);
        line_end(&line);
    }
    putchar('\n');
}

static void print_prerequisites(const Prerequisite *prerequisites) {
    static const char *const HEADINGS[] = {"software", "for", "where"};
    g_autoptr(Table) table = table_new("lll");
    table_add_texts(table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    for (const Prerequisite *item = prerequisites; item->name; item++) {
        table_add(table, "%s", item->name);
        table_add(table, "%s", item->purpose);
        table_add(table, "%s%s", item->path ? "" : "missing: ", item->path ? item->path : item->help);
    }
    table_print(table, "");
}

static json_t *prerequisites_json(const Prerequisite *prerequisites) {
    json_t *list = json_array();
    for (const Prerequisite *item = prerequisites; item->name; item++)
        json_array_append_new(list,
                              json_pack("{ss ss so so}", "name", item->name, "purpose", item->purpose, "path",
                                        json_text(item->path), "help", json_text(item->path ? NULL : item->help)));
    return list;
}

void print_devices(const DeviceReport *devices, uint32_t count, const Prerequisite *prerequisites, Diagnostics *diags,
                   ReportForm form) {
    diag_print(diags, stderr);
    for (uint32_t i = 0; i < count && form == REPORT_TEXT; i++)
        print_device(&devices[i], i);
    if (form == REPORT_TEXT)
        print_prerequisites(prerequisites);
    if (form != REPORT_JSON)
        return;
    json_t *list = json_array();
    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(list, device_report_json(&devices[i], i));
    json_print_line(json_pack("{si sb so so so}", "version", REPORT_VERSION, "ok", diag_status(diags) == STATUS_OK,
                              "devices", list, "software", prerequisites_json(prerequisites), "diagnostics",
                              diagnostics_json(diags)));
}
