load helpers

@test "every example is free of errors and warnings, and checks itself" {
    tool_json check --strict "$ROOT"/graphs/*.yaml
    assert_status 0
    assert_reports 'length > 10 and all(.[]; .diagnostics == [])'
    run grep -L '^expect:' "$ROOT"/graphs/*.yaml
    [[ -z $output ]]
}

@test "every example runs, and its checks hold" {
    require_gpu
    for example in "$ROOT"/graphs/*.yaml; do
        tool_json -n 2 "$example"
        assert_status 0
        assert_report '(.checks | length) > 0 and .timing.samples == 2'
    done
}

@test "the pipeline example has the race that its comment says, without that edge" {
    grep -v 'download(k - 2)' "$ROOT/graphs/pipeline.yaml" >graph.yaml
    tool_json check graph.yaml
    assert_report 'any(.diagnostics[]; .code == "race" and (.message | test("slot")))'
}

@test "the examples' suggested params work" {
    require_gpu
    tool_json -n 0 "$ROOT/graphs/branches.yaml" --sweep mode=0,2,3
    assert_status 0
    tool_json -n 0 "$ROOT/graphs/scratch.yaml" --sweep in_turn=true,false
    assert_status 0
    assert_reports '.[0].memory.graph_peak_bytes * 2 <= .[1].memory.graph_peak_bytes'
}
