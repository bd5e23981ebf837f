# What users have stored must open in every later release. The files in data/version-N were written for that version
# of the format, or by the tool of that time, and are never edited.
load helpers

setup() {
    common_setup
    STORED=$ROOT/tests/data/version-1
}

@test "a stored graph file and a stored capture still mean the same graphs" {
    tool_json check --strict "$STORED/graph.yaml" "$STORED/capture/graph.yaml"
    assert_status 0
    assert_reports '[.[].graph | [.nodes, .edges]] == [[21, 17], [29, 22]]'
    assert_reports '[.[0].updates[].predicted] == ["success", "topology_changed"]'
}

@test "they still run, and their checks hold" {
    require_gpu
    for file in graph.yaml capture/graph.yaml; do
        tool_json -n 2 "$STORED/$file"
        assert_status 0
        assert_report '.checks | length >= 7'
    done
}

@test "a stored report still compares, and shades a drawing" {
    tool_json compare "$STORED/report.json" "$STORED/report.json"
    assert_status 0
    tool dot "$STORED/graph.yaml"
    local plain=$output
    tool dot "$STORED/graph.yaml" --report "$STORED/report.json"
    assert_status 0
    [[ $output != "$plain" ]]
}

@test "a report still has each field of the stored one" {
    require_gpu
    cd "$STORED"
    tool_json graph.yaml -n 3 --profile --raw
    assert_status 0
    # shellcheck disable=SC2016 # jq's variable
    assert_report 'def fields: [paths | map(strings) | join(".")] | unique; ($stored[0] | fields) - fields == []' \
        --slurpfile stored report.json
}
