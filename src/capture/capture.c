// Prepares the folder that the library writes to, runs the program, and publishes each graph.
#include "capture/capture.h"

#include "base/draft_folder.h"
#include "base/output.h"
#include "base/path.h"
#include "base/temporary.h"
#include "base/terminal.h"
#include "conversion.h"
#include "program.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#define LIBRARY "libcugraphrun-capture.so"
#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define GRAPH_FOLDER "graph-"

enum { EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127 };

typedef struct {
    const CaptureOptions *options;
    const char *work; // inside the output folder, so that a finished graph is only renamed
    Diagnostics *diags;
    GPtrArray *files; // of the graphs so far, for later ones to share
} CaptureSession;

static char *find_library(const char *tool, Diagnostics *diags) {
    g_autofree char *directory = g_path_get_dirname(tool);
    static const char *const PLACES[] = {LIBRARY, "../lib/cugraphrun/" LIBRARY};
    for (size_t i = 0; i < G_N_ELEMENTS(PLACES); i++) {
        g_autofree char *path = g_canonicalize_filename(PLACES[i], directory);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, LIBRARY " is neither in %s nor in ../lib/cugraphrun", directory),
              "it is built only where CUPTI's headers are installed");
    return NULL;
}

static bool is_injection_free(Diagnostics *diags) {
    const char *other = g_getenv(INJECTION_VARIABLE);
    if (!other || !*other)
        return true;
    diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "another tool holds CUPTI: " INJECTION_VARIABLE " is %s", other),
              "capture the program without that tool, and then use the tool on the replay");
    return false;
}

static bool is_destination_free(const CaptureOptions *options, Diagnostics *diags) {
    g_autoptr(GDir) folder = options->replaces ? NULL : g_dir_open(options->directory, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        guint64 graph = 0;
        if (!g_str_has_prefix(name, GRAPH_FOLDER) ||
            !g_ascii_string_to_unsigned(name + strlen(GRAPH_FOLDER), 10, 0, UINT32_MAX, &graph, NULL) ||
            !request_wants(&options->request, (uint32_t)graph))
            continue;
        diag_help(diag_error(diags, DIAG_FILE, NOWHERE, "%s/%s already exists", options->directory, name),
                  "choose another folder, or add --force to replace it");
        return false;
    }
    return true;
}

// The library tries them in the order in which --profile does.
static void list_cupti_names(RecordRequest *request) {
    g_autoptr(GPtrArray) names = toolkit_library_names(CUPTI_SONAMES);
    char *end = request->cupti_names;
    for (char **name = (char **)names->pdata; *name; name++)
        if (end + strlen(*name) + 1 < request->cupti_names + sizeof request->cupti_names)
            end = g_stpcpy(end, *name) + 1;
}

// Returns its absolute path, since the program may change its working directory. NULL after a report.
static char *make_work_folder(const CaptureOptions *options, Diagnostics *diags) {
    g_autofree char *pattern = g_build_filename(options->directory, ".capture-XXXXXX", NULL);
    if (g_mkdir_with_parents(options->directory, 0777) != 0 || !g_mkdtemp(pattern)) {
        diag_error(diags, DIAG_OUTPUT, NOWHERE, "cannot write in %s: %s", options->directory, g_strerror(errno));
        return NULL;
    }
    g_autofree char *work = path_from(NULL, pattern);
    RecordRequest request = options->request;
    request.version = RECORD_VERSION;
    list_cupti_names(&request);
    g_autofree char *path = g_build_filename(work, RECORD_REQUEST, NULL);
    if (output_write(path, &request, sizeof request, NOWHERE, diags))
        return g_steal_pointer(&work);
    remove_tree(work);
    return NULL;
}

static void show_progress(const char *work) {
    size_t size = 0;
    g_autofree RecordProgress *progress = (RecordProgress *)record_file_read(work, RECORD_PROGRESS, &size);
    if (!progress || size != sizeof *progress) {
        progress_clear();
        return;
    }
    g_autofree char *label = g_strdup_printf("saving the memory of graph %u", progress->graph);
    progress_show(label, (double)progress->done / (double)progress->total);
}

static bool move_into_place(const CaptureSession *session, const char *draft, const char *destination, GError **error) {
    // An exchange leaves the old folder among the drafts, which are removed.
    const int failure = folder_move(draft, destination, session->options->replaces);
    if (failure)
        g_set_error_literal(error, G_FILE_ERROR, g_file_error_from_errno(failure), g_strerror(failure));
    return !failure;
}

static RecordStatus read_status(const char *recorded) {
    size_t size = 0;
    g_autofree RecordStatus *status = (RecordStatus *)record_file_read(recorded, RECORD_STATUS, &size);
    return status && size == sizeof *status ? *status : (RecordStatus){0};
}

static void report_failed_launch(const CaptureSession *session, RecordStatus status, Place place) {
    if (status.error.text[0])
        diag_help(diag_warning(session->diags, DIAG_CAPTURE, place,
                               status.has_faulted ? "launch %" PRIu64 " faulted with %s"
                                                  : "the driver refused launch %" PRIu64 " with %s",
                               status.failed_launch, status.error.text),
                  "--launch failing saves that launch");
}

static void print_summary(const char *file, Converted graph, RecordStatus status, FolderBytes bytes) {
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s node%s, ", format_count(graph.node_count).text, plural(graph.node_count));
    if (status.launches > 1)
        g_string_append_printf(line, "launched %s times, ", format_count(status.launches).text);
    else
        g_string_append(line, status.launches ? "launched once, " : "never launched, ");
    if (bytes.shared)
        g_string_append_printf(line, "%s shared, ", format_bytes(bytes.shared).text);
    g_string_append_printf(line, "%s written; ", format_bytes(bytes.own).text);
    if (status.error.text[0] && status.failed_launch != graph.launch)
        g_string_append_printf(line, "launch %" PRIu64 " %s, but for launch %" PRIu64 " ", status.failed_launch,
                               status.has_faulted ? "faulted" : "was refused", graph.launch);
    fprintf(stderr, "%s: %s%s\n", printable(file), line->str, printable(graph.verdict));
}

// Converts one record into a draft, and renames that to the graph's folder.
static void publish(const CaptureSession *session, const char *recorded, const char *destination, Place place) {
    g_autofree char *draft = g_build_filename(recorded, "draft", NULL);
    g_autofree char *file = g_build_filename(destination, GRAPH_FILE, NULL);
    g_autoptr(GError) error = NULL;
    // Only its owner may read the folder, since it holds the program's weights and whatever else its allocations held.
    g_mkdir(draft, S_IRWXU);
    const RecordStatus status = read_status(recorded);
    const Converted graph = convert(recorded, draft, file, session->options, session->diags, &error);
    g_autofree char *verdict = graph.verdict;
    progress_clear();
    if (signals_caught())
        return;
    if (!verdict || !move_into_place(session, draft, destination, &error))
        diag_error(session->diags, DIAG_OUTPUT, place, "not captured: %s", error->message);
    if (error || status.failed_launch != graph.launch)
        report_failed_launch(session, status, place);
    const FolderBytes bytes = error ? (FolderBytes){0} : share_files(destination, session->files);
    diag_print(session->diags, stderr);
    if (!error && !session->options->is_quiet)
        print_summary(file, graph, status, bytes);
}

static void explain_no_record(const CaptureSession *session, const char *recorded, Place place) {
    const RecordRequest *request = &session->options->request;
    const RecordStatus status = read_status(recorded);
    g_autofree char *failure = recording_failure(recorded);
    if (failure)
        diag_error(session->diags, DIAG_OUTPUT, place, "not captured: %s", failure);
    else if (request->choice == LAUNCH_BY_NUMBER)
        diag_help(diag_warning(session->diags, DIAG_CAPTURE, place,
                               "not captured: the graph has no launch %u, as it was launched %s time%s",
                               request->launch, format_count(status.launches).text, plural(status.launches)),
                  "--launch counts from 0");
    else
        diag_warning(session->diags, DIAG_CAPTURE, place, "not captured: it was launched %s time%s, and none failed",
                     format_count(status.launches).text, plural(status.launches));
    report_failed_launch(session, status, place);
}

static void collect_graph(const CaptureSession *session, const char *recorded, uint32_t graph) {
    const CaptureOptions *options = session->options;
    g_autofree char *name = g_strdup_printf(GRAPH_FOLDER "%u", graph);
    g_autofree char *destination = g_build_filename(options->directory, name, NULL);
    const Place place = {.source = diag_add_source(session->diags, destination, NULL)};
    if (record_file_exists(recorded, RECORD_FILE))
        publish(session, recorded, destination, place);
    else
        explain_no_record(session, recorded, place);
    remove_tree(recorded);
}

static void explain_no_graph(const CaptureSession *session) {
    const char *why = "it never initialised CUDA";
    if (record_file_exists(session->work, RECORD_INSTANTIATED))
        why = "it instantiated one, but only a launch from the host is captured";
    else if (record_file_exists(session->work, RECORD_STARTED))
        why = "it used CUDA, but instantiated none";
    diag_warning(session->diags, DIAG_CAPTURE, NOWHERE, "%s launched no CUDA graph: %s", session->options->command[0],
                 why);
}

static void collect(const CaptureSession *session) {
    const RecordRequest *request = &session->options->request;
    g_autofree char *trouble = record_file_read(session->work, RECORD_TROUBLE, NULL);
    g_auto(GStrv) lines = g_strsplit(trouble ? g_strchomp(trouble) : "", "\n", -1);
    for (char **line = lines; *line; line++)
        diag_warning(session->diags, DIAG_CAPTURE, NOWHERE, "%s", *line);
    uint32_t count = 0;
    for (; !signals_caught(); count++) {
        g_autofree char *recorded = g_strdup_printf("%s/%u", session->work, count);
        if (!g_file_test(recorded, G_FILE_TEST_IS_DIR))
            break;
        if (request_wants(request, count))
            collect_graph(session, recorded, count);
    }
    if (signals_caught())
        return;
    g_autofree char *unavailable = record_file_read(session->work, RECORD_UNAVAILABLE, NULL);
    if (unavailable)
        diag_error(session->diags, DIAG_NO_GPU, NOWHERE, "cannot watch the program: %s", unavailable);
    else if (count == 0)
        explain_no_graph(session);
    for (uint32_t i = 0; count && i < request->range_count; i++)
        if (request->ranges[i].first >= count)
            diag_warning(session->diags, DIAG_CAPTURE, NOWHERE, "there is no graph %u: the program launched %u graph%s",
                         request->ranges[i].first, count, plural(count));
}

static int run_and_collect(const CaptureSession *session, const char *library) {
    char **command = session->options->command;
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), INJECTION_VARIABLE, library, true);
    environment = g_environ_setenv(environment, RECORD_DIRECTORY_VARIABLE, session->work, true);
    environment = g_environ_setenv(environment, NVTX_VARIABLE, library, false);
    int status = 0;
    const int error = program_run(command, environment, show_progress, session->work, &status);
    progress_clear();
    if (error) {
        diag_error(session->diags, DIAG_FILE, NOWHERE, "cannot run %s: %s", command[0], g_strerror(error));
        return W_EXITCODE(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE, 0);
    }
    collect(session);
    return signals_caught() ? W_EXITCODE(0, signals_caught()) : status;
}

int capture_run(const CaptureOptions *options, Diagnostics *diags) {
    g_autofree char *library = find_library(options->tool, diags);
    if (!library || !is_injection_free(diags) || !is_destination_free(options, diags))
        return 0;
    signals_catch();
    g_autofree char *work = make_work_folder(options, diags);
    if (!work)
        return 0;
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    const int status = run_and_collect(&(CaptureSession){options, work, diags, files}, library);
    remove_tree(work);
    return status;
}
