#!/usr/bin/env bats
# `compare`, on reports with invented times.

load helpers

# report MEDIAN [JQ_EDIT]: one report, whose interval is the median ± 0.5.
report() {
    jq -nc --argjson median "$1" '
        def timing($us): {batch: 1, wall_us: {median: $us, ci95: [$us - 0.5, $us + 0.5]}};
        {version: 1, ok: true, file: "a.yaml", params: {}, device: {name: "One", driver_version: "13.0"},
         timing: timing($median), updates: []} | '"${2:-.}"
}

# assert_verdicts JSON_LIST [OPTION...]
assert_verdicts() {
    tool_json compare old.json new.json "${@:2}"
    assert_report "[.comparisons[].verdict] == $1"
}

@test "a slowdown exits 1, and a gain or a small change 0" {
    report 100 >old.json
    report 105 >new.json
    assert_verdicts '["slower"]'
    assert_status 1
    assert_report '.ok == false and .diagnostics == [] and (.comparisons[0] | .change_percent == 5 and .new.median == 105)'
    report 95 >new.json
    assert_verdicts '["faster"]'
    assert_status 0
    report 102 >new.json
    assert_verdicts '["same"]'
    assert_status 0
}

@test "the threshold is a percentage, with or without its sign" {
    report 100 >old.json
    report 105 >new.json
    assert_verdicts '["same"]' --threshold 6%
    assert_verdicts '["same"]' --threshold 5
    assert_verdicts '["slower"]' --threshold 4.5
    for wrong in '' -1 5x nan inf; do
        tool compare old.json new.json --threshold "$wrong"
        assert_status 2
        assert_stderr 'takes a percentage'
    done
}

@test "a rise that the intervals leave open is unclear, with status 6, unless another time is surely slower" {
    report 100 >old.json
    report 110 '.timing.wall_us.ci95 = [100, 120]' >new.json
    assert_verdicts '["unclear"]'
    assert_status 6
    assert_report '.ok == false and .comparisons[0].unclear'
    tool compare old.json new.json
    assert_stdout '\+10.0% +unclear: slower, or drift'
    tool compare new.json old.json
    assert_status 0
    assert_stdout 'same or faster'
    report 100 '.file = "b.yaml"' >>old.json
    report 200 '.file = "b.yaml"' >>new.json
    assert_verdicts '["unclear", "slower"]'
    assert_status 1
}

@test "one odd process among five hides no slowdown, and makes none" {
    for median in 100 100 100 100 100; do report $median; done >old.json
    for median in 300 300 100 300 300; do report $median; done >new.json
    assert_verdicts '["slower"]'
    for median in 100 100 300 100 100; do report $median; done >new.json
    assert_verdicts '["same"]'
    cp new.json old.json
    for median in 250 250 250 250 250; do report $median; done >new.json
    assert_verdicts '["slower"]'
}

# report_bound MIN P5 MEDIAN P95: one report of a graph that its launch call bounds.
report_bound() {
    report "$3" ".timing.wall_us += {min: $1, p5: $2, p95: $4} | .timing.gpu_us = timing(40).wall_us
        | .timing.launch_us = (.timing.wall_us | .median -= 2)"
}

@test "a busy host leaves the fastest samples alone, so a rise that moves them too is never the same" {
    report_bound 85 90 100 150 >old.json
    report_bound 90 98 131 160 >new.json
    assert_verdicts '["same"]'
    for median in 131 147; do
        report_bound $((median - 20)) $((median - 13)) $median 200 >new.json
        assert_verdicts '["unclear"]'
    done
    report_bound 170 180 200 300 >new.json
    assert_verdicts '["slower"]'
}

@test "a report's allowance for drift hides no change, and too few samples are judged by their range" {
    report 100 '.timing.wall_us += {ci95: [89.5, 110.5], drift: 10}' >old.json
    report 105 '.timing.wall_us += {ci95: [94.5, 115.5], drift: 10}' >new.json
    assert_verdicts '["slower"]'
    assert_report '.comparisons[0].new.ci95 == [94.5, 115.5]'
    report 105 '.timing.wall_us += {ci95: null, min: 104, max: 106}' >new.json
    assert_verdicts '["slower"]'
    assert_report '.comparisons[0].new.ci95 == null'
    report 105 '.timing.wall_us += {ci95: null, min: 99, max: 106}' >new.json
    assert_verdicts '["unclear"]'
}

@test "a new run that failed exits 1, with or without times, and an old one is a warning" {
    report 100 >old.json
    for edit in . 'del(.timing)'; do
        report 20 ".ok = false | .diagnostics = [{severity: \"error\", message: \"it hung\"}] | $edit" >new.json
        assert_verdicts '["failed"]'
        assert_status 1
        assert_diagnostic compare 1 'this run of a.yaml failed: it hung'
    done
    report 100 '.ok = false' >old.json
    report 100 >new.json
    assert_verdicts '["same"]'
    assert_status 0
    assert_diagnostic compare 1 'this run of a.yaml failed'
}

@test "sweep points and updates are paired, in any order" {
    local updates='.updates = [{name: "u", timing: timing(50)}, {name: "u", timing: timing(70)}]'
    { report 100 ".params = {n: 1, fixed: 1} | $updates" && report 200 '.params = {n: 2, fixed: 1}' &&
        report 300 '.params = {n: 3, fixed: 1}'; } >old.json
    { report 400 '.params = {n: 4, fixed: 2}' && report 150 '.params = {n: 2, fixed: 2}' &&
        report 100 ".params = {n: 1, fixed: 2} | $updates | .updates[1].timing = timing(80)"; } >new.json
    tool_json compare old.json new.json
    assert_status 1
    assert_report '[.comparisons[] | [.params, .update, .verdict]] == [[{n: 1}, null, "same"], [{n: 1}, "u", "same"],
        [{n: 1}, "u", "slower"], [{n: 2}, null, "faster"], [{n: 3}, null, "only_old"], [{n: 4}, null, "only_new"]]'
    tool compare old.json new.json
    assert_stdout 'a.yaml +n=1 +u +70.00 µs +± 0.7% +80.00 µs +± 0.6% +\+14.3% +slower'
    assert_stdout '2 same, 1 slower, 1 faster, 1 only in the old, 1 only in the new'
}

@test "files are paired by as little of their paths as tells them apart" {
    report 100 >old.json
    report 50 '.file = "tuned.yaml"' >new.json
    assert_verdicts '["faster"]'
    { report 100 '.file = "old/a.yaml"' && report 200 '.file = "old/b.yaml"'; } >old.json
    { report 300 '.file = "new/b.yaml"' && report 100 '.file = "new/a.yaml"'; } >new.json
    assert_verdicts '["same", "slower"]'
    { report 100 '.file = "x/graph.yaml"' && report 200 '.file = "y/graph.yaml"'; } >old.json
    { report 100 '.file = "y/graph.yaml"' && report 100 '.file = "x/graph.yaml"'; } >new.json
    assert_verdicts '["same", "faster"]'
}

@test "repeated runs are pooled, and their spread counts" {
    { report 100 && report 107 && report 101; } >old.json
    report 106 >new.json
    assert_verdicts '["unclear"]'
    assert_report '.comparisons[0].old == {median: 101, ci95: [99.5, 107.5], reports: 3}'
    report 109 >new.json
    assert_verdicts '["slower"]'
}

@test "a change that the host's drift could explain counts only if gpu_us or more reports bear it out" {
    report 100 '.timing.gpu_us = timing(40).wall_us' >old.json
    report 106 '.timing.gpu_us = timing(40).wall_us' >new.json
    assert_verdicts '["same"]'
    assert_report '.comparisons[0].unclear'
    tool_json compare <(cat old.json{,,,}) <(cat new.json{,,,})
    assert_status 0
    tool_json compare <(cat old.json{,,,,}) <(cat new.json{,,,,})
    assert_status 1
    report 106 '.timing.gpu_us = timing(42).wall_us' >new.json
    assert_verdicts '["slower"]'
    report 94 '.timing.gpu_us = timing(42).wall_us' >new.json
    assert_verdicts '["same"]'
    report 106 '.timing.gpu_us = timing(42).wall_us | .timing.launch_us = timing(99).wall_us' >new.json
    assert_verdicts '["same"]'
    report 110 '.timing.gpu_us = timing(40).wall_us' >new.json
    assert_verdicts '["slower"]'
    report 110 '.timing.gpu_us = timing(40).wall_us | .timing.launch_us = timing(15).wall_us' >new.json
    assert_verdicts '["same"]'
    report 100 '.timing.gpu_us = timing(40).wall_us | .timing.wall_us.p95 = 120' >old.json
    report 130 '.timing.gpu_us = timing(40).wall_us | .timing.wall_us.p5 = 110' >new.json
    assert_verdicts '["unclear"]'
}

# report_times WALL GPU LAUNCH: one report with all three, each known to ± 0.01.
report_times() {
    report "$1" "def stats(\$us): {median: \$us, min: \$us, ci95: [\$us - 0.01, \$us + 0.01]};
        .timing += {wall_us: stats($1), gpu_us: stats($2), launch_us: stats($3)}"
}

@test "a change on the GPU counts though the host's pace hides it in wall_us, and the report says so" {
    report_times 17.2 12.5 2.3 >old.json
    report_times 17.0 13.3 1.5 >new.json
    assert_verdicts '["slower"]'
    assert_status 1
    assert_report '.comparisons[0] | .judged_by == "gpu_us" and .gpu_change_percent == 6.4 and .change_percent < 0'
    tool compare old.json new.json
    assert_stdout '-1.2% +slower on the GPU, by \+6.4%'
    tool compare new.json old.json
    assert_status 0
    assert_stdout 'faster on the GPU, by -6.0%'
    assert_verdicts '["same"]' --threshold 5
    assert_verdicts '["faster"]' --metric launch

    report_times 17.0 12.9 1.5 >new.json
    assert_verdicts '["same"]'
    report_times 17.0 13.3 1.5 | jq '.timing.gpu_us.ci95 = [12.5, 14]' >new.json
    assert_verdicts '["same"]'
}

@test "gpu_us does not overrule a wall_us that the host's pace cannot explain, or that the launch call sets" {
    report_times 100 50 40 >old.json
    report_times 64 60 2 >new.json
    assert_verdicts '["faster"]'
    assert_report '.comparisons[0].judged_by == "wall_us"'
    report_times 100 50 98 >old.json
    report_times 100 80 98 >new.json
    assert_verdicts '["same"]'
}

@test "a short launch call may take twice as long in another process" {
    report_times 6.1 2.5 1.4 >old.json
    report_times 8.4 2.5 3.2 >new.json
    assert_verdicts '["same"]'
    report_times 8.4 3.4 3.2 >new.json
    assert_verdicts '["slower"]'
    report_times 13 2.5 8 >new.json
    assert_verdicts '["slower"]'
}

@test "a graph with many roots may drift further on the GPU" {
    report_times 290 234 85 | jq '.timing.wall_us += {min: 280, p5: 283, p95: 305}' >old.json
    report_times 330 243 120 | jq '.timing.wall_us += {min: 300, p5: 315, p95: 345}' >new.json
    assert_verdicts '["same"]'
    assert_verdicts '["same"]' --metric gpu
    report_times 340 254 120 >new.json
    assert_verdicts '["slower"]'
    report_times 238 234 2 >old.json
    report_times 247 243 2 >new.json
    assert_verdicts '["slower"]' --metric gpu
}

@test "--metric picks the time" {
    report 100 '.timing.gpu_us = timing(50).wall_us' >old.json
    report 100 '.timing.gpu_us = timing(60).wall_us' >new.json
    assert_verdicts '["same"]'
    assert_verdicts '["slower"]' --metric gpu
    tool_json compare old.json new.json --metric launch
    assert_status 2
    assert_diagnostic bad-value null 'no report here has a launch_us'
}

@test "another GPU, driver, method, flag or param is warned of" {
    report 100 '.params = {n: 400, gone: 1} | .flags = []' >old.json
    report 100 '.device = {name: "Two", driver_version: "13.1"} | .timing.batch = 10
        | .params = {n: 1} | .flags = ["upload"]' >new.json
    assert_verdicts '["same"]'
    assert_status 0
    assert_diagnostic compare null 'GPUs differ: "One" before, "Two" now'
    assert_diagnostic compare null 'drivers differ'
    assert_diagnostic compare null 'batch differ: 1 before, 10 now'
    assert_diagnostic compare null 'flags differ'
    assert_diagnostic compare null 'params of a.yaml differ: n is 400 before, 1 now'
    assert_report '.diagnostics | length == 5'
}

@test "reports may be indented, in a list, or on standard input" {
    { report 100 '.params.n = 1' && report 200 '.params.n = 2'; } | jq . >old.json
    jq --slurp . old.json >new.json
    assert_verdicts '["same", "same"]'
    tool_json compare - new.json <old.json
    assert_report '.comparisons | length == 2'
}

@test "what is no report is refused at its line" {
    report 100 >old.json
    while IFS='|' read -r text code message; do
        { report 100 && echo "$text"; } >new.json
        tool_json compare old.json new.json
        assert_status 2
        assert_diagnostic "$code" 2 "$message"
    done <<EOF
nodes: {}|syntax|not JSON
{"version": 2, "file": "a.yaml"}|bad-value|not a report
[3]|bad-value|not a report
$(report 0)|bad-value|median
$(report 1 '.timing.wall_us.ci95 = [2]')|bad-value|ci95
EOF
    : >new.json
    tool_json compare old.json new.json
    assert_diagnostic bad-value null 'no report here'
    tool_json compare old.json absent.json
    assert_diagnostic file null 'cannot read absent.json'
}

@test "nothing in common is an error, not a pass" {
    { report 100 '.params.n = 1' && report 200 '.params.n = 2'; } >old.json
    report 100 '.params.n = 3' >new.json
    tool_json compare old.json new.json
    assert_status 2
    assert_diagnostic bad-value null 'no time in common'
}

@test "it reads what run writes" {
    graph <<<'{params: {n: 1}, nodes: {a: {type: empty}}, updates: [{name: again}]}'
    use_stub
    "$CUGRAPHRUN" graph.yaml -n 5 --sweep n=1,2 --json >old.json
    cp old.json new.json
    assert_verdicts '["same", "same", "same", "same"]'
}

@test "a report with other settings is warned of wherever it stands among those that are pooled" {
    { report 100 && report 100 '.device.name = "Two"'; } >old.json
    { report 100 && report 100 '.timing.batch = 10'; } >new.json
    assert_verdicts '["same"]'
    assert_diagnostic compare null 'GPUs differ: "Two" before, "One" now'
    assert_diagnostic compare null 'batch differ: 1 before, 10 now'
}

@test "reports may have a byte order mark and CRLF, or have been rewritten with 2 for 2.0" {
    { report 100 '.params.n = 0.5' && report 100 '.params.n = 2'; } >plain.json
    { printf '\xef\xbb\xbf' && cat plain.json; } >old.json
    sed 's/"n":2/&.0/; s/$/\r/' plain.json >new.json
    assert_verdicts '["same", "same"]'
}
