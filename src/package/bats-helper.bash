# For bats tests of graph files; cugraphrun(1) has an example. It needs jq, and finds the tool through $CUGRAPHRUN
# or PATH.
# shellcheck disable=SC2154 # bats' `run` sets status, output and stderr

bats_require_minimum_version 1.5.0

CUGRAPHRUN=$(command -v "${CUGRAPHRUN:-cugraphrun}") || {
    echo "Set CUGRAPHRUN to the binary, or put cugraphrun in PATH." >&2
    exit 1
}
CUGRAPHRUN=$(realpath "$CUGRAPHRUN")

# Skips the test without a GPU, or fails it under CUGRAPHRUN_REQUIRE_GPU=1.
require_gpu() {
    local answer=$BATS_RUN_TMPDIR/gpu
    if [[ ! -e $answer.yes && ! -e $answer.no ]]; then
        if timeout 60 "$CUGRAPHRUN" devices &>"$answer.log"; then touch "$answer.yes"; else touch "$answer.no"; fi
    fi
    [[ -e $answer.yes ]] && return
    [[ ${CUGRAPHRUN_REQUIRE_GPU-} == 1 ]] || skip "needs a GPU"
    echo "CUGRAPHRUN_REQUIRE_GPU is set, but 'cugraphrun devices' failed:"
    cat "$answer.log"
    return 1
}

# run_graph ARGS...: runs cugraphrun with --json, and sets $status, $output and $stderr for the assertions below.
run_graph() {
    run --separate-stderr "$CUGRAPHRUN" "$@" --json
}

# fail_showing_run WHAT_WAS_EXPECTED
fail_showing_run() {
    printf 'expected %s\n-- status: %s\n-- stdout:\n%s\n-- stderr:\n%s\n' "$1" "$status" "$output" "${stderr-}"
    return 1
}

assert_status() {
    ((status == $1)) || fail_showing_run "status $1"
}

# assert_reports JQ_FILTER [JQ_OPTION...]: the filter takes the list of all reports, as a sweep prints several.
# It must give at least one result, and only true ones.
assert_reports() {
    [[ $(jq --slurp "${@:2}" "length > 0 and ([$1] | length > 0 and all)" <<<"$output") == true ]] ||
        fail_showing_run "reports where: $1 ${*:2}"
}

# assert_report JQ_FILTER [JQ_OPTION...]: there is one report, and the filter holds for it.
assert_report() {
    assert_reports "length == 1 and (.[0] | $1)" "${@:2}"
}

# assert_diagnostic CODE LINE [REGEX]: the report has such a diagnostic, with a message that matches. LINE may be null.
assert_diagnostic() {
    # shellcheck disable=SC2016 # these are jq's variables
    assert_report 'any(.diagnostics[]; .code == $code and .line == $line and (.message | test($regex)))' \
        --arg code "$1" --argjson line "$2" --arg regex "${3-}"
}

# These take an extended regular expression, which must match within one line.
assert_stdout() {
    grep -Eq -- "$1" <<<"$output" || fail_showing_run "standard output to match: $1"
}

assert_stderr() {
    grep -Eq -- "$1" <<<"$stderr" || fail_showing_run "standard error to match: $1"
}

refute_stderr() {
    ! grep -Eq -- "$1" <<<"$stderr" || fail_showing_run "standard error not to match: $1"
}
