#!/usr/bin/env bats
# `schema`, with a real validator.
# shellcheck disable=SC2016 # $name is the file's own

load helpers
load format

setup() {
    common_setup
    require_python jsonschema yaml
}

# validate FILE...: prints the name of each file that the schema rejects.
validate() {
    "$CUGRAPHRUN" schema >schema.json
    python - "$@" <<'EOF'
import json, sys, jsonschema, yaml

schema = json.load(open("schema.json"))
Validator = jsonschema.validators.validator_for(schema, default=None)
Validator.check_schema(schema)
for path in sys.argv[1:]:
    if not Validator(schema).is_valid(json.loads(json.dumps(yaml.safe_load(open(path, encoding="utf-8"))))):
        print(path)
EOF
}

# Writes each line of standard input to a file of its own, case00.yaml and so on.
split_cases() {
    split -l 1 -d --additional-suffix=.yaml - case
}

@test "every example is valid, and so is its flat form" {
    local example files=()
    while read -r example; do
        "$CUGRAPHRUN" expand "$example" >"flat${#files[@]}.yaml"
        files+=("$example" "flat${#files[@]}.yaml")
    done < <(find "$ROOT/graphs" -name '*.yaml')
    ((${#files[@]} > 0))
    run -0 validate "${files[@]}"
    [[ -z $output ]]
}

@test "all the spellings that the tool takes are valid" {
    split_cases <<'EOF'
{x-any: [1], params: , nodes: {a: {type: empty, after: , when: false}}}
{flags: none, nodes: {a: {type: Event-Record}, b: {type: CU_GRAPH_NODE_TYPE_MEM_ALLOC, shape: 4, dtype: float32}}}
{params: {T: f32, K: empty}, buffers: {x: {dtype: $T, init: [[1, 2]]}}, nodes: {a: {type: $K}}, expect: {x: {min: 0}}}
{nodes: {a: {type: kernel, function: spin, args: {struct: [u64(1)]}}, b: {type: kernel, function: nop, after: {node: a, port: programmatic}}}}
{nodes: {a: {type: conditional, switch: 0, cases: [{}, {b: {type: empty}}]}}, updates: {nodes: {a: null}}}
EOF
    run -0 validate case*.yaml
    [[ -z $output ]]
    tool check case*.yaml
    assert_status 0
}

@test "wrong files are rejected, as the tool rejects them" {
    split_cases <<'EOF'
{name: no nodes}
{nodes: {}, bufers: {}}
{nodes: [{type: empty}]}
{nodes: {my-node: {type: empty}}}
{nodes: {a: {function: nop}}}
{nodes: {a: {type: kernal}}}
{nodes: {a: {type: kernel}}}
{nodes: {a: {type: empty, grid: 1}}}
{nodes: {a: {type: kernel, function: nop, grid: {x: 1}}}}
{nodes: {a: {type: kernel, function: spin, args: [{strukt: []}]}}}
{nodes: {a: {type: graph, nodes: {b: {type: memcpy}}}}}
{nodes: {a: {type: batch_mem_op, ops: [{barrier: cpu}]}}}
{nodes: {}, flags: [uplaod]}
{nodes: {}, buffers: {x: {shape: 1, dtype: f33}}}
{nodes: {}, buffers: {x: {shape: 1, init: {random: poisson}}}}
{nodes: {}, buffers: {x: {shape: 1}}, expect: {x: {equal: 1}}}
{nodes: {}, updates: [{result: fine}]}
EOF
    run -0 validate case*.yaml
    [[ $output == "$(ls case*.yaml)" ]]
    tool_json check case*.yaml
    assert_reports 'length == 17 and all(.ok | not)'
}

@test "every key has a description, and words are offered" {
    tool schema
    assert_report '[.. | objects | select(has("additionalProperties")) | .properties // empty | .[] | objects] |
        length > 80 and all(.description | length > 0)'
    assert_report '[.definitions.node.properties.type | .. | .enum? // empty][0] | length == 14 and .[0] == "kernel"'
}
