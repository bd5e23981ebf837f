load helpers

setup() {
    common_setup
    use_stub
    graph <<'END'
params: {n: 2, twice: 2 * n, kind: i32}
buffers: {x: {dtype: $kind, shape: twice, init: n}}
nodes: {a: {type: kernel, for: {k: n}, function: nop}}
flags: [upload]
END
}

@test "--version, and --help for the tool and for each command" {
    tool --version
    assert_stdout '^cugraphrun [0-9]+\.[0-9]+\.[0-9]+$'
    tool --help
    assert_status 0
    mapfile -t commands < <(sed -nE 's/^  cugraphrun \[?([a-z]+).*/\1/p' <<<"$output")
    ((${#commands[@]} >= 6))
    for command in "${commands[@]}"; do
        tool "$command" --help
        assert_status 0
        assert_stdout "cugraphrun $command"
    done
    tool
    assert_status 2
    assert_stderr 'Usage'
}

@test "run is the default, options stand on either side of the file, and - is standard input" {
    local same='.params == {kind: "i32", n: 5, twice: 10} and .graph.nodes == 5 and .timing.samples == 2'
    tool -n 2 graph.yaml --json -D n=5
    assert_report "$same"
    tool run --json -Dn=1 --samples=2 -Dn=5 -- graph.yaml
    assert_report "$same"
    STUB_LOG=calls tool -qn0 graph.yaml
    [[ -z $output && $(grep -c cuGraphLaunch calls) == 1 ]]
    tool - -n2 --json --define 'n=10 // 2' <graph.yaml
    assert_report "$same"
}

@test "-D refuses a name that the file lacks, and a wrong value is shown where it was given" {
    tool_json graph.yaml -D twise=1
    assert_status 2
    assert_stderr "no param 'twise'"
    assert_stderr "did you mean 'twice'"
    tool check graph.yaml -D 'n=1 +'
    assert_status 2
    assert_stderr '^<command line>:1:'
    assert_stderr '-D n=1 \+'
}

@test "--flags replaces the file's flags, and none clears them" {
    tool_json check graph.yaml --flags Use-Node-Priority,cudaGraphInstantiateFlagAutoFreeOnLaunch
    assert_report '.flags == ["auto_free_on_launch", "use_node_priority"]'
    tool_json check graph.yaml --flags none
    assert_report '.flags == []'
    tool check graph.yaml --flags uplaod
    assert_status 2
    assert_stderr "did you mean 'upload'"
}

@test "each mistake on the command line exits 2 and names the cause, in JSON too" {
    while IFS='|' read -r arguments cause; do
        read -ra words <<<"$arguments"
        tool --json "${words[@]}"
        assert_status 2
        assert_stderr "$cause"
        assert_report '.ok == false and (.diagnostics | length) == 1'
    done <<'END'
graph.yaml --frob|unknown option --frob
graph.yaml -n|missing argument for -n
graph.yaml -n 1.5|-n takes a whole number
graph.yaml -n -1|-n takes a whole number
graph.yaml --batch 0|--batch takes a whole number from 1
graph.yaml --device first|--device takes a whole number
graph.yaml --timeout 5|a duration with a unit
graph.yaml --arch 90|such as sm_90
graph.yaml -D n|NAME=VALUE
graph.yaml --csv|exclude each other
graph.yaml other.yaml|'other.yaml' is one argument too many
|needs FILE
missing.yaml|cannot read missing.yaml: No such file
END
    tool chekc graph.yaml
    assert_status 2
    assert_stderr "did you mean 'check'"
}

@test "check reports each file, and exits 2 if any is wrong" {
    graph wrong.yaml <<<'nodes: {a: {type: kernal}}'
    tool_json check wrong.yaml graph.yaml
    assert_status 2
    assert_reports '[.[] | [.file, .ok]] == [["wrong.yaml", false], ["graph.yaml", true]]'
    assert_reports '.[1] | has("timing") or has("device") | not'
}

@test "-q prints no report, and -n 0 takes no sample" {
    tool -q graph.yaml -n 1
    assert_status 0
    [[ -z $output ]]
    STUB_LOG=calls tool_json graph.yaml -n 0
    assert_report '.timing.samples == 0 and .setup_us.first_run > 0'
    [[ $(grep -c cuGraphLaunch calls) == 1 ]]
}

@test "the text report has the GPU, the graph, set-up costs, times with units and each check" {
    echo 'expect: {x: n, x(0): 0}' >>graph.yaml
    tool graph.yaml -n 10
    assert_status 1
    assert_stdout '^graph.yaml on Stub, sm_90, CUDA 13.0$'
    assert_stdout '2 nodes, 0 edges: 2 kernel'
    assert_stdout 'instantiate [0-9.]+ [µm]?s'
    assert_stdout '10 samples +median'
    assert_stdout '^  gpu +1.000 ms'
    assert_stdout '✓ x: 4 elements as expected'
    assert_stdout '✗ x\(0\): 1 of 1 element wrong, largest error 2'
    [[ $output != *$'\e'* ]]
}

@test "colour appears on a terminal only, and NO_COLOR turns it off" {
    command -v script || skip "needs script(1)"
    TERM=xterm NO_COLOR='' run script -qec "'$CUGRAPHRUN' check graph.yaml" /dev/null </dev/null
    [[ $output == *$'\e[1m'* ]]
    TERM=xterm NO_COLOR=1 run script -qec "'$CUGRAPHRUN' check graph.yaml" /dev/null </dev/null
    [[ $output == *valid* && $output != *$'\e[1m'* ]]
}

@test "a report is one line of JSON whatever the names hold" {
    local name=$'odd "name"\n\xff.yaml'
    graph "$name" <<<'{name: "a \"b\"\n\\ é", params: {tenth: 0.1, third: 1 / 3, endless: inf}, nodes: {}}'
    tool_json -n 1 "$name"
    ((${#lines[@]} == 1))
    assert_report '.name == "a \"b\"\n\\ é" and .file == "odd \"name\"\n\ufffd.yaml"'
    assert_report '.params.third + 0 == 1 / 3 and .checks == [] and .updates == []'
    [[ $output == *'"params":{"endless":null,"tenth":0.1,'* ]]
}

@test "save refuses to overwrite what the run reads, or to write one path twice" {
    head -c 4 /dev/zero >in.bin
    ln -s in.bin link.bin
    graph <<'END'
params: {first: a.bin, second: b.bin}
buffers: {x: {shape: 4, init: {file: in.bin}}}
nodes: {}
save:
  x: $first
  x(0): $second
END
    for path in in.bin link.bin graph.yaml; do
        tool_json check graph.yaml -D first=$path
        assert_diagnostic bad-value 5 'would overwrite an input'
    done
    tool_json check graph.yaml -D second=./a.bin
    assert_diagnostic bad-value 6 'saved to twice'
    tool_json -n 0 graph.yaml --sweep first=c.bin,d.bin
    assert_status 2
    assert_diagnostic bad-value 6 'several points of the sweep'
    [[ ! -e b.bin ]]
}

@test "an output keeps a file private, follows links, and adds to a redirected /dev/stdout" {
    graph <<<'nodes: {a: {type: empty}}'
    install -m 600 /dev/null private
    ln -s later dangling
    ln -s loop loop
    echo earlier >log
    "$CUGRAPHRUN" expand graph.yaml -o private
    "$CUGRAPHRUN" expand graph.yaml -o dangling
    "$CUGRAPHRUN" expand graph.yaml -o /dev/stdout >>log
    [[ $(stat -c %a private) == 600 && -L dangling ]]
    cmp private later
    [[ $(<log) == earlier$'\n'"$(<private)" ]]
    tool expand graph.yaml -o absent/out
    assert_status 3
    assert_stderr 'cannot write absent/out: No such file or directory'
    tool expand graph.yaml -o loop
    assert_status 3
}

@test "devices says where each optional part is, and what to install for one that is missing" {
    mkdir bin
    printf '#!/bin/sh\n' >bin/gnuplot
    chmod +x bin/gnuplot
    PATH=$PWD/bin:$PATH tool_json devices
    assert_report ".software | any(.name == \"gnuplot\" and .path == \"$PWD/bin/gnuplot\")
        and any(.name == \"NVRTC\" and (.path | test(\"libnvrtc\")))"
    run --separate-stderr env PATH=/nowhere "$CUGRAPHRUN" devices --json
    assert_report '.software | any(.name == "gnuplot" and .path == null and (.help | test("install")))'
}

@test "--stop-after takes a label for the last of its nodes to end" {
    graph <<'END'
buffers: {x: {dtype: i32, shape: 2}}
graphs: {early: {nodes: {e: {type: empty, label: layer}}}}
launch: [early, main]
nodes:
  a: {type: graph, label: layer/one, nodes: {inner: {type: memset, to: x(0), value: 1}}}
  b: {type: memset, to: x(1), value: 2, after: a, label: layer/two}
  c: {type: conditional, if: 1, then: {t: {type: empty}}, else: {f: {type: empty}}, label: choice}
  d: {type: conditional, while: 1, body: {t: {type: empty}}, label: turns, after: [b, c], allow: hang}
END
    tool_json graph.yaml --stop-after layer --show x
    assert_report ".stopped_after == \"'b'\" and .shown[0].values == [1, 2]"
    tool graph.yaml --stop-after choice
    assert_stdout "stopped after 'c'"
    tool graph.yaml --stop-after turns@0.2
    assert_stdout "stopped after 'd/body/t' in iteration 2"
}

@test "one node at a time, a wait is met from outside its child graph, and from a later graph on another stream" {
    graph <<'END'
params: {value: 1}
buffers: {x: {dtype: i32, shape: 2}, flags: {dtype: u32, shape: 2}}
graphs:
  late:
    nodes:
      put: {type: batch_mem_op, ops: [{write: flags(1), value: value}]}
      join: {type: event_wait, event: done, after: put}
      copy: {type: memcpy, from: x(0), to: x(1), after: join}
launch: [main, {graph: late, stream: other}]
nodes:
  a: {type: graph, nodes: {wait: {type: batch_mem_op, ops: [{wait: flags(0), eq: 1}, {wait: flags(1), eq: 1}]}}}
  b: {type: batch_mem_op, ops: [{write: flags(0), value: 1}]}
  c: {type: memset, to: x(0), value: 3, after: [a, b]}
  done: {type: event_record, after: c}
END
    tool_json graph.yaml --stop-after late/copy --show x
    assert_report '.shown[0].values == [3, 3]'
    tool graph.yaml --stop-after late/copy -D value=2
    assert_stderr "'a/wait' waits for a value that no node writes"
}

@test "the setup is not judged by the params of a launch" {
    graph <<'END'
params: {pos: 0, last: pos + 1}
buffers: {x: {dtype: i32, shape: 2}}
setup: {fill: {type: memset, to: x(last), for: {k: last}}}
nodes: {a: {type: memset, to: x, value: pos}}
each_launch: {patches: [{params: {pos: 7}}]}
updates: [{launches: 3, each_launch: {patches: null, params: {pos: 5 + launch}}}]
END
    tool check graph.yaml --strict
    assert_status 0
}

@test "one node at a time, the setup has the file's params, and not those of a launch" {
    graph <<'END'
params: {pos: 5}
buffers: {x: {dtype: i32, shape: 2}}
setup: {fill: {type: memset, to: x(0), value: pos}}
nodes: {a: {type: memset, to: x(1), value: pos}}
launches: 2
each_launch: {params: {pos: launch}}
END
    tool_json graph.yaml --stop-after a@1 --show x
    assert_report '.shown[0].values == [5, 1]'
    tool_json graph.yaml --stop-after setup/fill --show x
    assert_report '.shown[0].values == [5, 0]'
}

@test "dot reads a report that was saved with a byte order mark" {
    printf '\xef\xbb\xbf%s\r\n' '{"profile": {"nodes": [{"node": "a(0)", "count": 1, "total_us": 1}]}}' >report.json
    tool dot graph.yaml --report report.json
    assert_status 0
}

@test "--strict makes errors of the warnings about two reports" {
    "$CUGRAPHRUN" graph.yaml -n 6 --json >warm.json
    "$CUGRAPHRUN" graph.yaml -n 6 --json --cold >cold.json
    tool compare warm.json cold.json --strict
    assert_status 2
    assert_stderr 'error: the values of --cold differ'
}
