# Each step of graphs/README.md is run as it is written.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load helpers

TUTORIAL=$ROOT/graphs/README.md

# Writes the tutorial's files, and each command N as step-N.sh with the output that is shown for it as step-N.txt.
setup() {
    common_setup
    cp "$ROOT"/graphs/{histogram.cu,model.py} .
    # shellcheck disable=SC2016 # awk's own variables
    awk '/^```/ { file = ""; kind = kind ? "" : $0; next }
        kind == "```yaml" && !file { file = $2 }
        kind == "```console" && /^\$ / { step = sprintf("step-%02d", ++count); print substr($0, 3) >step ".sh"
            file = step ".txt"; printf "" >file; next }
        file { print >file }' "$TUTORIAL"
    PATH=${CUGRAPHRUN%/*}:$PATH
}

without_figures() {
    sed -E 's/[0-9][0-9.,]*( [nµm]?s\b)?/N/g; s/ +/ /g'
}

# The lines with a verdict must come again, apart from their figures. A step fails if it shows an error or a slowdown.
run_step() {
    local shown=${1%.sh}.txt line
    cat "$1"
    command -v gnuplot >/dev/null || sed -i 's/ --plot [^ ]*//' "$1"
    run timeout 300 bash "$1"
    if grep -qiE 'error:|1 slower' "$shown"; then
        ((status != 0)) || fail_showing_run "a failure"
    else
        assert_status 0
    fi
    [[ -s $shown ]]
    output=$(without_figures <<<"$output")
    while IFS= read -r line; do
        grep -qF -- "${line% ...}" <<<"$output" || fail_showing_run "the line: $line"
    done < <(grep -E '✓|✗|error:|warning:|is valid|by graph:|1 (slower|faster)|^ +0:|nodes?, ' "$shown" | without_figures)
}

@test "the tutorial's files have no errors, and its steps that need no GPU give what it shows" {
    tool_json check ./*.yaml
    assert_status 0
    assert_reports 'length >= 7'
    for step in $(grep -l 'cugraphrun check' step-*.sh) none; do
        [[ $step == none ]] || run_step "$step"
    done
}

@test "the tutorial links to every example" {
    for example in "$ROOT"/graphs/*.yaml; do
        grep -qF "(${example##*/})" "$TUTORIAL"
    done
}

@test "on a GPU, the steps with written files give what the tutorial shows" {
    require_gpu
    for step in step-*.sh; do
        ! grep -q 'cugraphrun capture' "$step" || break
        run_step "$step"
    done
}

@test "on a GPU, the steps with PyTorch give what the tutorial shows" {
    require_gpu
    python3 -c 'import torch' 2>/dev/null || skip "needs PyTorch"
    local first
    first=$(grep -l 'cugraphrun capture' step-*.sh | head -n 1)
    for step in step-*.sh; do
        [[ $step < $first ]] || run_step "$step"
    done
}
