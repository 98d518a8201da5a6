# shellcheck shell=bash disable=SC2034
# What the tests of perf.data share.
# shellcheck source=../packet/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../packet/common.sh"

begin='psb; mode64; psbend'
run='pge 5000; tnt !; pgd' # of a `program` that is mapped there

# As "5000>5003*2 5001>5004".
short_edges() {
    sed -E 's/^0*(.*) 0*(.*) (.*)/\1>\2*\3/; s/\*1$//' | paste -sd' '
}

# expect_decoded WHAT FILE EDGES [WARNING [OPTION...]]: `flow` lists the same branches, and `edges`
# gives that warning or none.
expect_decoded() {
    expect_equal "$1, by flow" "$3" "$("$PTEDGE" flow "${@:5}" "$2" 2>/dev/null |
        awk 'from && !/^\[/ { print from, $1 } { from = $2 == "jne" ? $1 : "" }' | sort | uniq -c |
        awk '{ print $2, $3, $1 }' | short_edges)"
    "$PTEDGE" edges "${@:5}" "$2" >stdout.txt 2>stderr.txt || fail "$1: $(cat stderr.txt)"
    expect_equal "$1" "$3" "$(short_edges <stdout.txt)"
    if [[ ${4-} ]]; then
        grep -qE "$4" stderr.txt || fail "$1: no warning '$4' in: $(cat stderr.txt)"
    else
        expect_equal "$1: warnings" "" "$(cat stderr.txt)"
    fi
}

# expect_same WHAT EXPECTED_FILE ACTUAL_FILE: they are equal, and not empty.
expect_same() {
    [[ -s $2 ]] || fail "$1: nothing to compare"
    diff "$2" "$3" >difference.txt || fail "$1: $(head -20 difference.txt)"
}

# Lines "FROM TO COUNT", for the branches that stay inside traced code.
branches_by_perf() {
    perf script -i "$1" --itrace=be -F flags,ip,addr >script.txt
    ! grep error script.txt || fail "perf reports errors in $1"
    awk '!/tr (strt|end)|async/ { n[$(NF - 2) " " $NF]++ } END { for (e in n) print e, n[e] }' \
        script.txt | sort
}

# The same from our edges, less those of conditional branches that fall through.
taken_edges() {
    "$PTEDGE" flow --raw-insn "$1" >listing.txt
    "$PTEDGE" edges "$1" | awk '
        function value(hex,  i, sum) {
            for (i = length(hex) - 7; i <= length(hex); i++)
                sum = sum * 16 + index("0123456789abcdef", substr(hex, i, 1)) - 1
            return sum
        }
        NR == FNR {
            for (field = 2; $field ~ /^[0-9a-f][0-9a-f]$/; field++);
            if ($field ~ /^(j|loop)/ && $field != "jmp")
                conditional_size[$1] = field - 2
            next
        }
        !($1 in conditional_size) || value($2) - value($1) != conditional_size[$1] {
            sub(/^0+/, "", $1)
            sub(/^0+/, "", $2)
            print
        }' listing.txt - | sort
}

# Lines "THREAD ADDRESS", each thread's in the order that they ran.
instructions_by_perf() {
    perf script -i "$1" --itrace=i1i -F tid,ip | awk '{ print $1, $2 }' | sort -s -n -k1,1
}

instructions_by_flow() {
    "$PTEDGE" flow --no-inst "$1" |
        awk '/^\[thread/ { thread = $2 + 0 } !/^\[/ { sub(/^0+/, ""); print thread, $0 }' |
        sort -s -n -k1,1
}

expect_perf_agrees() {
    branches_by_perf "$1" >expected.txt
    taken_edges "$1" >actual.txt
    expect_same "branches of $1" expected.txt actual.txt
    instructions_by_perf "$1" >expected.txt
    instructions_by_flow "$1" >actual.txt
    expect_same "instructions of $1" expected.txt actual.txt
}
