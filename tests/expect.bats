#!/usr/bin/env bats
# Bounds and tolerances, on data that the stub driver leaves as it is.

load helpers

# verdicts DTYPE 'VALUE; EXPECTATION; true or false'...
verdicts() {
    local case value expectation ok
    use_stub
    for case in "${@:2}"; do
        IFS=';' read -r value expectation ok <<<"$case"
        graph <<<"{buffers: {x: {dtype: $1, init: [$value]}}, nodes: {}, expect: {x: {$expectation}}}"
        tool_json -n 0 graph.yaml
        assert_report ".checks[0].ok == $ok" --arg case "$case"
    done
}

@test "bounds are not rounded to the dtype" {
    verdicts f16 'inf; max: 1e5; false' '-inf; min: -1e5; false' '65504; max: 1e5; true' 'inf; max: inf; true' \
        '0; min: 1e-10; false' '2048; min: 2049; false'
    assert_stderr '2048.0 at i = 0 \(expected at least 2049\)'
    verdicts bf16 '1; max: 0.999; false' '99840; min: 1e5; false'
    verdicts f32 'inf; max: 1e39; false' '16777216; min: 16777217; false'
}

@test "a tolerance is measured from the expected value as it is written" {
    verdicts f16 'inf; equals: x(i) if i else 1e5, rtol: 0.5; false' 'inf; equals: x(i) if i else 1e5, ulp: 1; false' \
        '2048; equals: 2049, atol: 0.5; false' '1001; equals: 1000.3, atol: 0.5; false' \
        '1000; equals: [1000.3], atol: 0.4; true' '1000.5; equals: 1000.3; true' '1001; equals: 1000.3, ulp: 1; true'
}

@test "the largest finite value is not within an ulp of a value that overflows" {
    verdicts f16 '65504; equals: x(i) * 1e6, ulp: 1; false' '-65504; equals: x(i) * 1e6, ulp: 1, rtol: 0.1; false' \
        '65472; equals: x(i) + 40, ulp: 1; true'
    verdicts f32 '3.4028234e38; equals: x(i) * 2, ulp: 4; false'
}

@test "an element that is written as the bound or the expected value meets it" {
    verdicts f32 '0.1; min: 0.1, max: 0.1; true' '0.1; equals: 0.1, atol: 1e-20; true' '0.10000001; max: 0.1; false'
}
