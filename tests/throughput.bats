# `work`, and the throughput that a report makes of it. The stub's events are always the same time apart.

load helpers

with_work() {
    graph <<'END'
params: {n: 1000}
work: {bytes: 8 * n, items: n}
nodes: {a: {type: kernel, function: nop}}
updates: [{work: {flops: 2 * n, bytes: null}}]
END
}

@test "throughput is the work over the median of gpu_us, for each update too" {
    use_stub
    with_work
    tool_json graph.yaml -n 3
    assert_status 0
    # shellcheck disable=SC2016 # jq's own variable
    assert_report '(.timing.gpu_us.median / 1e6) as $s | .throughput | (.bytes_per_second * $s | round) == 8000
        and (.items_per_second * $s | round) == 1000 and .flops_per_second == null
        and (.percent_of_peak / (100 * .bytes_per_second / .peak_bytes_per_second) - 1 | fabs) < 1e-3'
    assert_report '.updates[0].throughput | .flops_per_second == 2 * .items_per_second and .bytes_per_second == null and .percent_of_peak == null'
    tool_json graph.yaml -n 0
    assert_report 'has("throughput") | not'
}

@test "throughput is in text, in a sweep's table and in CSV" {
    use_stub
    with_work
    tool graph.yaml -n 3
    assert_stdout '^  throughput on the GPU: [0-9.]+ [kMG]B/s \([0-9.]+% of peak\), [0-9.]+ [kMG]items/s$'
    tool graph.yaml -n 3 --sweep n=1,2
    (($(grep -c 'B/s' <<<"$output") == 2 && $(grep -c 'FLOP/s' <<<"$output") == 2))
    tool graph.yaml -n 3 --csv
    [[ ${lines[0]} == *,bytes_per_second,flops_per_second,items_per_second,percent_of_peak ]]
    awk -F, 'NR == 2 { exit !($(NF - 3) == 8 * $(NF - 1) && $(NF - 1) > 0 && $(NF - 2) == "") }' <<<"$output"
}

@test "expand keeps the work" {
    with_work
    tool expand graph.yaml
    assert_stdout '^  bytes: 8000$'
    assert_stdout 'flops: 2000'
}

@test "work that is negative or misspelt is an error" {
    graph <<<$'nodes: {}\nwork: {bytes: -1}'
    tool_json check graph.yaml
    assert_diagnostic bad-value 2 'not negative'
    graph <<<$'nodes: {}\nwork: {flop: 1}'
    tool_json check graph.yaml
    assert_diagnostic unknown-key 2
}
