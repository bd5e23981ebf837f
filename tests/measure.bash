# For the tests of measurement, which start with `load helpers` and `load measure`.

# From here on the driver is the stub, which runs nothing and says that 1 ms lies between any two events.
use_logged_stub() {
    use_stub
    export STUB_LOG=$BATS_TEST_TMPDIR/calls
}

# assert_calls NAME COUNT: of the stub's, so far.
assert_calls() {
    local count
    count=$(grep -cx "$1" "$STUB_LOG") || true
    ((count == $2)) || fail_showing_run "$2 calls of $1, not $count"
}

# chain [FILE]: `n` empty kernels, one after another.
chain() {
    graph "$@" <<'EOF'
params: {n: 3, other: 0}
nodes:
  a: {type: kernel, function: nop, for: {k: n}, after: a(k - 1) if k > 0}
EOF
}
