# For tests of what a graph file means, which need no GPU. Load it after `helpers`.
# shellcheck disable=SC2154 # bats' `run` sets status, output and stderr

# given <<EOF: text that each of the following files ends with, so that their own lines count from 1.
given() {
    GIVEN=$(cat)
}

write_case() {
    printf '%s\n%s\n' "$1" "${GIVEN-}" >graph.yaml
}

# accepts YAML [JQ_FILTER]: `check` finds no error.
accepts() {
    write_case "$1"
    tool_json check graph.yaml
    assert_status 0
    [[ -z ${2-} ]] || assert_report "$2"
}

# rejects YAML CODE REGEX [LINE]: `check` finds this error, by default on the first line, and no other.
rejects() {
    write_case "$1"
    tool_json check graph.yaml
    assert_status 2
    # shellcheck disable=SC2016 # these are jq's variables
    assert_report '[.diagnostics[] | select(.severity == "error")] |
        length == 1 and (.[0] | .code == $code and .line == $line and (.message | test($regex)))' \
        --arg code "$2" --arg regex "$3" --argjson line "${4-1}"
}

# assert_holds TEXT...: standard output holds each text, in this order.
assert_holds() {
    local rest=$output text
    for text; do
        [[ $rest == *"$text"* ]] || fail_showing_run "standard output to hold, after what came before: $text" || return
        rest=${rest#*"$text"}
    done
}

# assert_expands_to_itself: standard output is a flat file. It is kept as flat.yaml.
assert_expands_to_itself() {
    printf '%s\n' "$output" >flat.yaml
    "$CUGRAPHRUN" expand flat.yaml | diff flat.yaml -
}

# means YAML TEXT...: the flat form of the file holds each text, in this order, and is its own flat form.
means() {
    write_case "$1"
    tool expand graph.yaml
    assert_status 0
    assert_holds "${@:2}"
    assert_expands_to_itself
}

# python ARGS...: the interpreter that has the distribution's modules.
python() {
    /usr/bin/python3 "$@"
}

# require_python MODULE...
require_python() {
    local module
    for module; do
        python -c "import $module" 2>/dev/null || skip "needs python3-$module"
    done
}

# reverse_keys FILE: the same file as JSON, with every scalar quoted and the keys of every mapping in reverse order.
reverse_keys() {
    python - "$1" <<'EOF'
import json, sys, yaml

def convert(node):
    if isinstance(node, yaml.MappingNode):
        yaml.SafeLoader("").flatten_mapping(node)
        return dict(reversed({key.value: convert(value) for key, value in node.value}.items()))
    if isinstance(node, yaml.SequenceNode):
        return [convert(item) for item in node.value]
    return None if node.tag.endswith(":null") else node.value

json.dump(convert(yaml.compose(open(sys.argv[1], encoding="utf-8"))), sys.stdout)
EOF
}
