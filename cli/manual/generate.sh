#!/usr/bin/env bash
# usage: generate.sh PTEDGE OUTPUT
# Writes the man page: ptedge.1.in, with each command's --help in place of @COMMANDS@.
set -euo pipefail
ptedge=$1
template=$(dirname "$0")/ptedge.1.in

# With no right margin, each option is one line, or two if its name is long.
describe() {
    printf '.SS "ptedge %s"\n' "$1"
    LC_ALL=C ARGP_HELP_FMT=rmargin=2000,opt-doc-col=70,no-dup-args-note "$ptedge" "$1" --help |
        sed -E '
            /^ +(-\?, --help|--usage) /d
            s/\\/\\e/g
            s/-/\\-/g
            t escaped; :escaped
            s/^(Usage:|  or:) +(.*)/.B \2\n.br/; t
            s/^ {2,6}(\\-.*[^ ]) {2,}(.*)/.TP\n.B \1\n\\\&\2/; t
            s/^ ([^ ].*)/.PP\n.I \1/; t
            s/^  (.*)/.br\n\\\&\1/; t
            s/^$/.PP/; t
            s/^/.br\n\\\&/'
}

{
    sed "/@COMMANDS@/Q; s/@VERSION@/$("$ptedge" --version)/" "$template"
    for command in $("$ptedge" --help | awk '/^  [a-z]/ { print $1 }'); do
        describe "$command"
    done
    sed '1,/@COMMANDS@/d' "$template"
} | uniq >"$2.part"
mv "$2.part" "$2"
