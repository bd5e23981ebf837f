# Shared by the bats files, which start with `load helpers`.

# shellcheck source=src/package/bats-helper.bash
source "$(dirname "${BASH_SOURCE[0]}")/../src/package/bats-helper.bash"

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
PROGRAMS=${CUGRAPHRUN%/*}/tests
export CUGRAPHRUN ROOT PROGRAMS
# In front of the rest, through which the tool may find its own libraries.
STUB_PATH=$PROGRAMS/stub${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# Each test works in an empty folder of its own. All tests of one run share a compile cache, for speed, and none
# touches the user's. A file that defines its own `setup` calls this from it.
common_setup() {
    export XDG_CACHE_HOME=${CUGRAPHRUN_TEST_CACHE:-$BATS_RUN_TMPDIR/cache}
    cd "$BATS_TEST_TMPDIR" || return
}

setup() {
    common_setup
}

use_empty_cache() {
    export XDG_CACHE_HOME=$BATS_TEST_TMPDIR/cache
}

# wrap_nvcc PATH LINE...: writes a script that runs these lines, and then nvcc.
wrap_nvcc() {
    printf '%s\n' '#!/usr/bin/env bash' "${@:2}" "exec $(printf %q "$(command -v nvcc)") \"\$@\"" >"$1"
    chmod +x "$1"
}

# graph [NAME] <<EOF: writes graph.yaml, or NAME.
graph() {
    cat >"${1:-graph.yaml}"
}

# tool ARGS...: runs cugraphrun, and sets $status, $output and $stderr. A hang ends with status 124.
tool() {
    run --separate-stderr timeout 300 "$CUGRAPHRUN" "$@"
}

tool_json() {
    tool "$@" --json
}

# The tool gets the driver of tests/stub, whose header says how to steer it.
use_stub() {
    # No Vulkan driver has the stub's GPU, and some leak when they are only asked.
    export VK_DRIVER_FILES=/dev/null VK_ICD_FILENAMES=/dev/null
    export LD_LIBRARY_PATH=$STUB_PATH
}

# Sets LIBRARY to where it is in a build or in an installed tree.
require_capture_library() {
    LIBRARY=${CUGRAPHRUN%/*}/libcugraphrun-capture.so
    [[ -e $LIBRARY ]] || LIBRARY=${CUGRAPHRUN%/*}/../lib/cugraphrun/libcugraphrun-capture.so
    [[ -e $LIBRARY ]] || skip "built without CUPTI"
}
