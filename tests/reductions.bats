# sum, min and max over `for`, in expected values. The stub driver copies the initial data, which is all these need.
load helpers
load format

# equals SHAPE INIT EXPECTED: a buffer with that `init` has the expected values, and so has its expansion.
equals() {
    graph <<EOF
buffers:
  j: {dtype: i64, shape: 2000, init: i}
  sum: {dtype: f64, shape: $1, init: "$2"}
nodes: {a: {type: empty}}
expect: {sum: "$3"}
EOF
    tool graph.yaml -n 0
    assert_status "${4:-0}"
    [[ ! ${4:-} ]] || return 0
    tool expand graph.yaml -o flat.yaml
    tool flat.yaml -n 0
    assert_status 0
}

setup() {
    common_setup
    use_stub
}

@test "a flat file has each range with its start and step, and no guard that is constant" {
    given <<<'nodes: {}
buffers: {x: {shape: 4}, head: {shape: 1}, ceil: {shape: 1}}'
    means 'expect: {x: "sum(initial(x(k)) for k in range(head(0), 4))"}' 'sum(initial(x(j1)) for j1 in range(head(0), 4))'
    means 'expect: {x: "sum(-k for k in range(0, i, 2))"}' 'sum(-j1 for j1 in range(0, i, 2))'
    means 'expect: {x: "sum(x(k) for k in range(4) if 1) + max(1 / 0 for k in range(4) if 0)"}' \
        'sum(x(j1) for j1 in range(4)) + max(-.inf for j1 in range(4))'
}

@test "ranges may be short or long, depend on the index, and nest" {
    equals 2000 '3 * i + 3' 'sum(i + k for k in range(3))'
    equals 2000 'i * (i + 1) // 2' 'sum(j(k) for k in range(i + 1))'
    equals 1 '1999 * 1000' 'sum(j(k) for k in range(2000))'
    equals 700 'i / 1999000' 'j(i) / sum(j(k) for k in range(2000))'
    equals 40 'i * (i - 1) // 2' 'sum(1 for a in range(i) for b in range(a))'
    equals 3 '600 * 599 // 2 * i' 'sum(i * sum(1 for b in range(a)) for a in range(600))'
    equals 9 '10 + 7 + 4 + 3 * i' 'sum(k + i for k in range(10, 1, -3))'
    equals 50 'i * i' 'sum(k for k in range(2 * i) if k % 2)'
    equals 600 '3 * i + 3' 'sum(k for k in range(sum(1 for m in range(i)), i + 3))'
}

@test "min and max take a range as well as a list" {
    equals 1000 'min(i, 700)' 'max(j(k) for k in range(701) if k <= i)'
    equals 1000 'i' 'min(j(k) + 0.0 for k in range(i, 1000))'
    equals 2 'inf' 'min(k for k in range(0))'
}

@test "a wrong value and an index out of bounds are found" {
    equals 2000 'i * (i + 1) // 2 + (i == 1500)' 'sum(j(k) for k in range(i + 1))' 1
    assert_stderr 'wrong in 1 of 2,000 elements.* at i = 1500'
    equals 2000 'i * (i + 1) // 2 + i + 1' 'sum(j(k) for k in range(i + 2))' 2
    assert_stderr 'at i = 1999: an index out of bounds'
}

@test "a hopeless size, and a 'for' that is malformed or misplaced, are refused" {
    equals 16Mi 0 'sum(j(k % 9) * j(i % 9) for k in range(1Mi))' 2
    assert_stderr 'would take about .* operations on the CPU'
    equals 2 0 'sum(j(k % 9) for k in range(j(1999) ** 5))' 2
    assert_stderr 'would take about'
    equals 1 0 'sum(k for k in 5)' 2
    assert_stderr "'in' needs range"
    equals 1 0 'sum(k for k in range(1, 5, 0))' 2
    assert_stderr 'the step of a range'
    equals 1 0 'abs(k for k in range(5))' 2
    assert_stderr 'only sum, min and max'
    equals 1 'sum(k for k in range(5))' 0 2
    assert_stderr "known only in 'expect'"
}
