# What the tool does when the driver, the disk or a pipe fails. The driver is the stub, which runs no graph.
# shellcheck disable=SC2154 # bats' `run` sets stderr
load helpers

setup() {
    common_setup
    use_stub
    cp "$ROOT/tests/data/kernels.cu" .
}

write_rich_graph() {
    graph <<'END'
params: {by: 1, pos: 0}
modules:
  k: kernels.cu
  state: {source: "__device__ int total;"}
buffers:
  x: {dtype: i32, shape: 4, init: i}
  small: {dtype: u8, shape: 4, init: 1}
  half: {dtype: f16, shape: 4, init: 1, memory: managed}
  pinned: {dtype: i32, shape: 1, memory: pinned}
  placed: {dtype: i32, shape: 1, address: 0x300000000000}
  total: {dtype: i32, shape: 1, symbol: total}
setup: {a: {type: memset, to: small}}
graphs:
  side: {nodes: {begin: {type: event_record}, end: {type: event_record, after: begin}}, flags: [upload]}
nodes:
  a: {type: kernel, function: increase, args: [x(pos), by], grid: 16, cluster: 16, shared: 64Ki}
  b: {type: graph, after: a, nodes: {off: {type: kernel, function: nop, enabled: false}}}
  c: {type: conditional, if: x(0), then: {}, after: b}
  left: {type: alloc, shape: 4}
launch: [{graph: side, stream: other}, main]
flags: [auto_free_on_launch]
launches: 2
each_launch: {params: {pos: launch}}
spans: {all: [begin, end]}
expect: {x: initial(x(i))}
save: {x: out/x.bin}
updates: [{params: {by: 2}}, {params: {by: 3}, method: nodes}]
END
    mkdir out
}

# survives_failure_of CALL NAME ARGS...
survives_failure_of() {
    rm -f out/*
    STUB_FAIL=$1 tool_json graph.yaml "${@:3}"
    local files=(out/*)
    [[ ${files[*]} == 'out/*' || (${files[*]} == out/x.bin && $(wc -c <out/x.bin) == 16) ]] ||
        fail_showing_run "no partial file after call $1, $2"
    case $status:$2 in
    0:*Destroy | 0:cuMemFree | 0:cuMemFreeHost | 0:*Release | 0:*Unload | 0:*Unmap | 0:cuMemAddressFree | 0:*Trim) ;;
    # Reading the file asks the GPU for its limits, and does without an answer.
    0:cuDeviceGetAttribute) ;;
    0:cuInit | 0:cuDeviceGet* | 0:cuDriverGetVersion | 0:cuDeviceTotalMem*) (($1 < $(grep -n '^cuDeviceGetCount' calls | sed -n '2s/:.*//p'))) ;;
    0:cuGraphExecUpdate | 0:cuGraphExecNodeSetParams) [[ $output == *'"cuda_error":"CUDA_ERROR_UNKNOWN"'* ]] ;;
    5:cuInit | 5:cuDeviceGetCount | 5:cuDeviceGetAttribute | 3:*) [[ $stderr == *"$2"*CUDA_ERROR_UNKNOWN* && $output == *'"ok":false'* ]] ;;
    *) false ;;
    esac || fail_showing_run "a report of the failure of call $1, $2"
}

@test "each driver call fails in turn: a message that names it, the right status, no crash, no partial file" {
    write_rich_graph
    STUB_LOG=calls tool -n 0 graph.yaml
    assert_status 0
    mapfile -t calls <calls
    ((${#calls[@]} > 150))
    for n in "${!calls[@]}"; do
        survives_failure_of $((n + 1)) "${calls[n]}" -n 0
    done
}

@test "the calls that only sampling makes fail in turn" {
    graph <<<'nodes: {a: {type: kernel, function: nop}}'
    mkdir out
    for call in cuLaunchKernel cuEventCreate:{1,2} cuEventRecord:{1,2} cuEventElapsedTime cuGraphLaunch:{2,5} \
        cuStreamSynchronize:6 cuMemAlloc cuMemsetD8Async cuModuleGetFunction:2; do
        survives_failure_of "$call" "${call%:*}" -n 5 --cold
        assert_status 3
    done
}

@test "a refused node is named with its line" {
    graph <<'END'
nodes:
  a: {type: empty}
  child:
    type: graph
    after: a
    nodes:
      step: {type: kernel, for: {k: 3}, function: nop}
END
    STUB_FAIL=cuGraphAddNode:3 STUB_ERROR=1 tool_json graph.yaml
    assert_status 3
    assert_diagnostic cuda 7 "cuGraphAddNode failed for the kernel node 'child/step\(1\)': CUDA_ERROR_INVALID_VALUE"
    STUB_INSTANTIATE_RESULT=3 tool_json graph.yaml
    assert_status 3
    assert_diagnostic cuda 3 "'child': CUDA_ERROR_INVALID_VALUE.*CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED"
    assert_report '.diagnostics[0].node == "child"'
}

@test "a launch failure is not put down to a kernel alone when the graph has a loop" {
    local launch_failed=719 illegal_address=700
    graph <<<'nodes: {a: {type: conditional, while: 0, body: {}}}'
    STUB_FAIL=cuGraphLaunch STUB_ERROR=$launch_failed tool graph.yaml
    assert_status 3
    [[ $stderr == *'other processes'* && $stderr != *'a kernel faulted'* ]]
    STUB_FAIL=cuGraphLaunch STUB_ERROR=$illegal_address tool graph.yaml
    [[ $stderr != *'other processes'* && $stderr == *'a kernel faulted'* ]]
    graph <<<'nodes: {a: {type: conditional, if: 0, then: {}}}'
    STUB_FAIL=cuGraphLaunch STUB_ERROR=$launch_failed tool graph.yaml
    [[ $stderr != *'other processes'* && $stderr == *'a kernel faulted'* ]]
}

@test "a call that never returns ends at the timeout, with what was reached" {
    graph <<<'nodes: {a: {type: kernel, function: nop}}'
    tool check graph.yaml
    for call in cuModuleLoadData cuGraphInstantiateWithParams cuGraphLaunch cuGraphLaunch:3; do
        STUB_HANG=$call tool_json --timeout 1s graph.yaml
        assert_status 4
        assert_report '.graph.nodes == 1 and .device.name == "Stub" and .diagnostics[0].code == "timeout"'
    done
}

@test "a failed launch that leaves another graph waiting ends at the timeout too" {
    graph <<<'{nodes: {}, launches: 2}'
    tool check graph.yaml
    STUB_FAIL=cuGraphLaunch:2 STUB_HANG=cuStreamSynchronize:4 tool_json --timeout 1s graph.yaml
    assert_status 4
    assert_report '[.diagnostics[].code] | sort == ["cuda", "timeout"]'
}

@test "a feature that the driver or the GPU lacks is named with both versions, before a context is made" {
    graph <<'END'
nodes:
  a: {type: kernel, function: nop, grid: 2, cluster: 2}
  b: {type: conditional, switch: 0, cases: [{}]}
END
    STUB_LOG=calls STUB_VERSION=12040 STUB_MAJOR=8 tool_json graph.yaml
    assert_status 5
    assert_diagnostic no-gpu 2 "'cluster' needs compute capability 9.0, and this GPU has 8.0"
    assert_diagnostic no-gpu 3 "'switch' need a driver for CUDA 12.8, and this one is for 12.4"
    run ! grep cuDevicePrimaryCtxRetain calls
    STUB_VERSION=12040 tool_json devices
    assert_report '.devices[0] | (.unavailable | has("else_and_switch")) and (.features | any(. == "cluster"))'
}

@test "a feature that only one launch needs is asked for too" {
    graph <<'END'
nodes: {a: {type: kernel, function: nop, grid: 2}}
each_launch: {method: reinstantiate, patches: [{}, {nodes: {a: {cluster: 2}}}]}
END
    STUB_MAJOR=8 tool_json graph.yaml -n 0
    assert_status 5
    assert_diagnostic no-gpu 1 "'cluster' needs compute capability 9.0"
}

@test "without Vulkan for the GPU, semaphores exit 5 and say what to install" {
    tool_json "$ROOT/graphs/semaphores.yaml"
    assert_status 5
    assert_report '.diagnostics[0] | .code == "no-gpu" and (.help | test("install"))'
}

@test "without a usable Compute Sanitizer API, --observe exits 5 and says what to install" {
    mkdir -p toolkit/lib64
    cp "$PROGRAMS/stub/libcuda.so.1" toolkit/lib64/libsanitizer-public.so
    CUDA_HOME=$PWD/toolkit tool_json "$ROOT/graphs/saxpy.yaml" --observe
    assert_status 5
    assert_report '.diagnostics[0] | .code == "no-gpu" and (.help | test("install.*nvidia-cuda-sanitizer-api"))'
}

@test "a racy file that --observe could not observe is not called valid" {
    graph <<'END'
buffers: {x: {shape: 8}}
nodes: {a: {type: memset, to: x}, b: {type: memset, to: x}}
END
    STUB_FAIL=cuInit STUB_ERROR=100 tool graph.yaml --observe
    assert_status 5
    assert_stderr '\[race\]'
    [[ $output != *"is valid"* ]]
}

@test "without a GPU a right file is valid and exits 5, and a wrong one exits 2" {
    export STUB_FAIL=cuInit STUB_ERROR=100
    tool "$ROOT/graphs/saxpy.yaml"
    assert_status 5
    assert_stdout 'saxpy.yaml is valid'
    assert_stdout '1 kernel, 1 memcpy'
    assert_stderr 'no usable GPU.*CUDA_ERROR_NO_DEVICE'
    tool devices
    assert_status 5
    graph <<<'nodes: {a: {type: kernel, function: missing}}'
    tool_json graph.yaml
    assert_status 2
    assert_report '[.diagnostics[].code] == ["unknown-name"]'
}

@test "a wrong file makes no context, and only run executes a host module" {
    graph <<'END'
modules:
  host:
    language: c
    source: |
      #include <stdio.h>
      __attribute__((constructor)) static void mark(void) { fclose(fopen("executed", "w")); }
      void f(void **args) {}
nodes: {a: {type: host, function: f}}
updates: {nodes: {a: {after: a if wrong}}}
params: {wrong: true}
END
    STUB_LOG=calls tool graph.yaml
    assert_status 2
    run ! grep cuDevicePrimaryCtxRetain calls
    for command in check dot expand; do
        tool "$command" graph.yaml -D wrong=false
        assert_status 0
    done
    [[ ! -e executed ]]
    tool -n 0 graph.yaml -D wrong=false
    [[ -e executed ]]
}

@test "buffers larger than the GPU or the machine are refused before any is allocated" {
    graph <<'END'
params: {where: device, size: 600Mi}
buffers:
  a: {shape: size, memory: $where}
  b: {shape: size, memory: $where}
nodes: {}
END
    STUB_LOG=calls tool_json graph.yaml
    assert_status 2
    assert_diagnostic limit 4 "'b' takes 600 MiB, 1.2 GiB with the buffers before it, and the GPU has 1 GiB"
    STUB_LOG=calls tool_json graph.yaml -D where=pageable -D size=65536Gi
    assert_diagnostic limit 3 'this machine has'
    run ! grep cuMem calls
}

@test "a CUDA array that fits only without its mirror is said to take both" {
    graph <<<'{buffers: {x: {dtype: f32, shape: [16384, 12000], memory: array}}, nodes: {}}'
    tool_json graph.yaml
    assert_diagnostic limit 1 "'x' takes 1.5 GiB, and the GPU has 1 GiB"
}

@test "an address that cannot be had is named plainly" {
    # The stub maps where the kernel lets it, and no process can have the last page.
    graph <<<'{buffers: {x: {shape: 4, address: 0x7fffffffff00}}, nodes: {}}'
    tool_json graph.yaml
    assert_status 3
    assert_diagnostic cuda 1 "'x' cannot have its address 0x7fffffffff00"
}

@test "a full disk leaves the old file whole, and exits 3" {
    graph <<<'{buffers: {x: {shape: 1Mi}}, nodes: {}, save: {x: out/x.bin}}'
    tool check graph.yaml
    mkdir out
    echo old >out/x.bin
    run --separate-stderr bash -c 'ulimit -f 64; exec "$@"' - "$CUGRAPHRUN" -n 0 graph.yaml
    assert_status 3
    assert_stderr 'cannot write out/x.bin'
    [[ $(ls -A out) == x.bin && $(<out/x.bin) == old ]]
}

@test "a full or closed standard output exits 3 with a message" {
    mkfifo pipe
    graph <<<'nodes: {}'
    for command in "-n 0" "-n 0 --json" "-n 0 --csv" check dot expand; do
        run --separate-stderr bash -c "exec \"\$@\" $command graph.yaml >/dev/full" - "$CUGRAPHRUN"
        assert_status 3
        assert_stderr 'cannot write to standard output: No space left'
        run --separate-stderr bash -c "exec 8<>pipe >pipe 8<&- \"\$@\" $command graph.yaml" - "$CUGRAPHRUN"
        assert_status 3
        assert_stderr 'cannot write to standard output: Broken pipe'
    done
}

@test "a batch that writes the value which is there already is blamed for it" {
    graph <<'END'
buffers: {x: {dtype: i32, shape: 2}}
nodes:
  a: {type: batch_mem_op, ops: [{write: x(1), value: 0}]}
  b: {type: batch_mem_op, ops: [{write: x(0), value: 0}, {wait: x(1), eq: 0}], after: a}
expect: {x(1): 1}
END
    tool_json graph.yaml -n 0
    assert_report '.diagnostics[0] | .code == "expect" and .node == "a"'
}
