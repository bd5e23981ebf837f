load helpers
load gpu

# ends_at_timeout LINE <<EOF
ends_at_timeout() {
    graph
    tool_json check graph.yaml # so that the compile is cached
    tool_json --timeout 1s graph.yaml
    assert_status 4
    assert_diagnostic timeout "$1" 'a run did not end within 1.000 s'
    assert_report '.setup_us.instantiate > 0 and (.ok | not)'
}

@test "a fault exits 3, names the only kernel, and reports what was reached" {
    graph <<'END'
modules: {k: kernels.cu}
nodes:
  a: {type: kernel, function: nop}
  b: {type: kernel, function: store, args: [null, 1]}
END
    tool_json graph.yaml
    assert_status 3
    assert_diagnostic cuda 4 "'b'.*ILLEGAL_ADDRESS"
    assert_report '.setup_us.instantiate > 0 and .graph.nodes == 2 and .timing == null'
}

@test "an endless loop ends at the timeout" {
    ends_at_timeout 2 <<'END'
nodes:
  loop: {type: conditional, while: 1, body: {a: {type: kernel, function: nop}}}
END
}

@test "an unmet wait ends at the timeout" {
    ends_at_timeout 2 <<'END'
buffers: {flag: {dtype: u32, shape: 1}}
nodes: {a: {type: batch_mem_op, ops: {wait: flag(0), eq: 1}}}
END
}

@test "an unsignalled semaphore ends at the timeout" {
    ends_at_timeout 2 <<'END'
semaphores: {frame: {wait: 2}}
nodes: {a: {type: semaphore_wait, values: {frame: 1}}}
END
}

@test "Ctrl-C ends a graph that hangs" {
    graph <<'END'
nodes:
  say: {type: host, print: running}
  loop: {type: conditional, while: 1, body: {a: {type: kernel, function: nop}}, after: say}
END
    mkfifo said
    env --default-signal=INT "$CUGRAPHRUN" --timeout 30s graph.yaml 2>said 3>&- &
    grep -qx running said
    kill -INT $!
    status=0
    wait $! || status=$?
    ((status == 130))
}

@test "a buffer that is larger than the GPU is refused before it is allocated" {
    graph <<<'{buffers: {x: {shape: 4096Gi}}, nodes: {}}'
    tool_json graph.yaml
    assert_status 2
    assert_diagnostic limit 1 "'x' takes 4 TiB, and the GPU has"
}

@test "devices lists each GPU with its node types" {
    tool_json devices
    assert_report '.devices[0] | (.name | length) > 0 and (.node_types | length) == 14'
    tool_json --device 99 "$ROOT/graphs/saxpy.yaml"
    assert_status 5
    assert_diagnostic no-gpu null 'there is no GPU 99'
}
