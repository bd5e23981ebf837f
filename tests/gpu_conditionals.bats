load helpers
load gpu

@test "constant conditions, and kernels that set handles" {
    holds <<'END'
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 6}}
nodes:
  no: {type: conditional, if: 0, then: {a: {type: memset, to: x(0), value: 1}}}
  choose: {type: kernel, function: decide, args: [other, 0]}
  other: {type: conditional, if: 1, then: {}, else: {a: {type: memset, to: x(1), value: 2}}, after: choose}
  second: {type: conditional, switch: 1, cases: [{}, {a: {type: memset, to: x(2), value: 3}}]}
  once: {type: conditional, do_while: 0, body: {a: {type: kernel, function: increase, args: [x(3), 4]}}}
  never: {type: conditional, while: 0, body: {a: {type: memset, to: x(4), value: 1}}}
  loop:
    type: conditional
    while: 1
    body:
      a: {type: kernel, function: increase, args: [x(5), 1]}
      b: {type: kernel, function: repeat_below, args: [loop, x(5), 9], after: a}
launches: 2
expect: {x: [0, 2, 3, 8, 0, 10]}
END
}

@test "constants inside a loop are armed again on each iteration" {
    holds <<'END'
modules: {k: kernels.cu}
buffers: {x: {dtype: i32, shape: 4}}
nodes:
  outer:
    type: conditional
    while: x(0) < 4
    body:
      count: {type: kernel, function: increase, args: [x(0), 1]}
      inner:
        type: conditional
        while: 1
        body:
          a: {type: kernel, function: increase, args: [x(1), 1]}
          b: {type: kernel, function: decide, args: [inner, 0]}
      again: {type: conditional, do_while: x(2) % 3, body: {a: {type: kernel, function: increase, args: [x(2), 1]}}}
      branch:
        type: conditional
        if: 1
        then:
          a: {type: kernel, function: increase, args: [x(3), 1]}
          b: {type: kernel, function: decide, args: [branch, 0]}
expect: {x: [4, 4, 12, 4]}
END
}

@test "conditions have the host's arithmetic, and no value is cut to 32 bits" {
    local conditions=('big(0)' 'big(0) > 1 << 31' 'n(0) // 2 == -4' 'n(0) % 4 == 1' 'n(0) / 2 == -3.5' 'r(0)'
        'r(0) ** 2 == 0.0625' 'not r(1) == r(1)' 'top(0) > big(0) and top(0) > n(0)' 'n(n(1)) == 1')
    {
        echo 'buffers:
  big: {dtype: i64, init: [1 << 32]}
  top: {dtype: u64, init: [0xffffffffffffffff]}
  n: {dtype: i8, init: [-7, 1]}
  r: {dtype: f16, init: [0.25, nan]}'
        echo "  hit: {dtype: u32, shape: ${#conditions[@]}}"
        echo '  picked: {dtype: u32, shape: 1}
expect: {hit: 1, picked: 0}
nodes:
  pick: {type: conditional, switch: big(0), cases: {a: {type: memset, to: picked, value: 1}}}'
        for k in "${!conditions[@]}"; do
            echo "  c$k: {type: conditional, if: '${conditions[k]}', then: {a: {type: memset, to: hit($k), value: 1}}}"
        done
    } >all.yaml
    holds <all.yaml
}

@test "a condition that divides by zero is an error with its line" {
    graph <<'END'
buffers: {x: {dtype: i32, shape: 1}}
nodes:
  loop: {type: conditional, while: 1 // x(0), body: {}}
END
    tool_json graph.yaml
    assert_status 3
    assert_diagnostic cuda 3 "'loop'.*division by zero"
}
