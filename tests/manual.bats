# The manual names all that the tool has, and its examples are right.
load helpers

# documented WORD...: each is a word in some page's source, where an option is written `Fl -name`.
documented() {
    local word missing=()
    (($# > 5))
    cat "$ROOT"/man/*.[1-9] >pages
    for word; do
        grep -qE -- "(^|[^-_[:alnum:]])${word/#--/-}([^-_[:alnum:]]|$)" pages || missing+=("$word")
    done
    [[ ${#missing[@]} == 0 ]] || { echo "not in the manual: ${missing[*]}" && false; }
}

commands() {
    "$CUGRAPHRUN" --help | sed -nE 's/^  cugraphrun \[?([a-z]+).*/\1/p'
}

@test "every command has its entry, and every option is there" {
    local options=()
    for command in $(commands); do
        grep -x ".It Cm $command" "$ROOT/man/cugraphrun.1"
        mapfile -t -O ${#options[@]} options < <("$CUGRAPHRUN" "$command" --help | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
    done
    documented "${options[@]}"
}

# marked_up PAGE...: the words that the pages mark as literal keys or values, and not those that only occur in a sentence.
marked_up() {
    grep -hE '^\.(It )?(Li . Ns )?(Cm|Li) ' "$@" | grep -E '\bCm |^\.Li [a-z0-9 ]+( [,.])?$' | tr -cs -- '-_[:alnum:]' '\n' | sort -u
}

# unmarked SCHEMA PAGE...: prints each key and word of the schema that the pages lack. A key of a node type must be under
# that type's own entry.
unmarked() {
    local type
    jq -r '.. | objects | (.properties? // {} | keys[]), (.enum? // [] | .[] | strings)' "$1" |
        grep -E '^[a-z][-a-z0-9_]*$' | sort -u | comm -23 - <(marked_up "${@:2}")
    for type in $(jq -r '.definitions.node.allOf[].if.properties.type.anyOf[0].enum[0]' "$1"); do
        jq -r --arg type "$type" '.definitions.node.allOf[] | select(.if.properties.type.anyOf[0].enum[0] == $type) |
            .then.properties | to_entries[] | select(.value != true) | .key' "$1" | sort |
            comm -23 - <(type_entry "$type" "$2" | marked_up) | sed "s/^/$type./"
    done
}

# type_entry TYPE PAGE
type_entry() {
    awk -v type="$1" '/^\.S[sh] / { in_types = $2 == "Types" } /^\.Bl/ { depth++ } /^\.El/ { depth-- }
        /^\.It/ && depth == 1 { is_own = in_types && $0 ~ " " type "( |$)" } in_types && is_own' "$2"
}

@test "every key and every word of a fixed set is marked up as one, where it belongs" {
    local pages=("$ROOT"/man/{cugraphrun-graph.5,cugraphrun-updates.7})
    "$CUGRAPHRUN" schema >schema.json
    run -0 unmarked schema.json "${pages[@]}"
    [[ -z $output ]] || { echo "not in the manual: $output" && false; }

    # 'usual' is a word of many sentences, and 'grid' is a key of another type.
    grep -qw usual "${pages[0]}"
    jq '.properties.usual = {} | .definitions.node.allOf[2].then.properties.grid = {}' schema.json >more.json
    run -0 unmarked more.json "${pages[@]}"
    [[ $output == $'usual\nmemset.grid' ]]
}

@test "every diagnostic code and exit status has its entry" {
    mapfile -t codes < <(sed -nE 's/.*\[DIAG_[A-Z_]+\] = \{"([a-z-]+)".*/\1/p' "$ROOT/src/base/diag.c")
    mapfile -t statuses < <(sed -nE 's/^ +STATUS_[A-Z_]+ = ([0-9]+),/\1/p' "$ROOT/include/base/diag.h")
    ((${#codes[@]} > 20 && ${#statuses[@]} > 5))
    for entry in "${codes[@]/#/Cm }" "${statuses[@]}"; do
        grep -qx ".It $entry" "$ROOT/man/cugraphrun.1" || { echo "no entry: $entry" && false; }
    done
}

@test "every JSON field is there" {
    # Some need a GPU to appear, so they are taken from the printers: each name that has a value after it.
    # A trace's fields are Chrome's.
    mapfile -t fields < <(find "$ROOT"/src/{report,tune,reduce,export} -name '*.c' ! -name trace.c -exec cat {} + | tr -d '\n' | grep -oE 'json_(pack|object_set_new)\([^;]*;' |
        grep -oE '"[a-z][a-z0-9_]*", ' | tr -d '", ' | sort -u)
    use_stub
    tool_json "$ROOT/graphs/decode.yaml" -D layers=1 -n 1 --raw
    mapfile -t -O ${#fields[@]} fields < <(jq -r 'del(.params) | .. | objects | keys[]' <<<"$output")
    documented "${fields[@]}"
}

@test "the graph files in the manual and the README pass check" {
    awk '/^# [-a-z]+\.yaml$/ { file = $2 } /^\.Ed|^```/ { file = "" } file { print >file }' \
        "$ROOT"/man/*.[1-9] "$ROOT/README.md"
    tool_json check --strict ./*.yaml
    assert_status 0
    assert_reports 'length >= 4'
}

@test "the manual's recipes work as they are written" {
    require_gpu
    # shellcheck disable=SC2016 # awk's own variables
    awk '/^\.Sh DIAGNOSTICS/ { exit } /^\.Ed/ { file = "" } /^# chain.yaml/ { file = $2 } /^load / { file = "user.bats" }
        /^\.Sh EXAMPLES/ { is_recipe = 1 } is_recipe && /^cugraphrun / { print >"recipes.sh" } file { print >file }' "$ROOT/man/cugraphrun.1"
    sed -i "s|/usr/local/share/cugraphrun|$ROOT/src/package|" user.bats
    PATH=${CUGRAPHRUN%/*}:$PATH
    bats user.bats
    # Whether two timings agree is not for a test to say, so any verdict on the times will do.
    sed -i 's/.* compare .*/& | grep -Ex "  1 (same|faster|slower|unclear)"/; s/--sweep/-n 3 &/' recipes.sh
    mkdir old
    cp chain.yaml old
    bash -ex recipes.sh
    [[ $(head -n 1 chain.csv) == *,length,*,wall_us_median,* && $(wc -l <chain.csv) == 12 ]]
    jq -e '.ok and .graph.nodes == 4' seen.json
}
