# shellcheck shell=bash
# The part that measures single long runs. work_NAME writes an input and sets `target`.
# shellcheck disable=SC2154 # campaign.sh sets them

workloads=(xmllint sqlite3 objdump xz gzip djpeg lua jq perl)

# records COUNT FORMAT: lines in which the format gets a serial number and two scattered ones.
records() {
    awk -v count="$1" -v format="$2\n" \
        'BEGIN { for (i = 0; i < count; i++) printf format, i, i * 7919 % 10007, i * i % 65521 }'
}

work_xmllint() {
    { echo '<list>' && records 300000 '<item id="%d"><a>%d</a><b>x &amp; %d</b></item>' &&
        echo '</list>'; } >list.xml
    target=(xmllint --nonet --noout list.xml)
}

work_sqlite3() {
    target=(sqlite3 -safe :memory: 'CREATE TABLE t(a, b); CREATE INDEX i ON t(b);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
        INSERT INTO t SELECT i, hex(i * 7919 % 10007) FROM n;
        SELECT count(*), sum(total) FROM (SELECT sum(a) AS total FROM t GROUP BY b);')
}

work_objdump() { target=(objdump -d "$(cc -print-file-name=libc.so.6)"); }

work_xz() {
    records 900000 '%d,%x,%o' | xz -1 -T1 >table.xz
    target=(xz -T1 -dc table.xz)
}

work_gzip() {
    records 300000 '%d,%x,%o' >table.csv
    target=(gzip -nc table.csv)
}

work_djpeg() {
    picture 2600 | cjpeg -progressive -quality 95 >large.jpg
    target=(djpeg large.jpg)
}

work_lua() {
    target=(lua5.4 -e 'local t = {}
        for i = 1, 200000 do t[i] = tostring(i * 7919 % 1000003) end
        table.sort(t, function(a, b) return a < b end) print(t[1], #table.concat(t))')
}

work_jq() {
    records 100000 '{"id": %d, "a": %d, "b": "%x"}' >lines.json
    target=(jq -s 'group_by(.a) | map(length) | max' lines.json)
}

work_perl() {
    records 400000 '%d,%x,%o' >table.csv
    # shellcheck disable=SC2016 # perl's variables
    target=(perl -ne '$seen{$1}++ if /,(\w+),/; END { print scalar(keys %seen), "\n" }' table.csv)
}

# least_cpu_time OUTPUT COMMAND...: of three runs.
least_cpu_time() {
    local output=$1 try
    shift
    for try in 1 2 3; do
        ./cpu_time "try$try.cpu" "$@" >"$output" 2>errors.txt </dev/null || die "$* failed: $(<errors.txt)"
    done
    sort -n try[123].cpu | head -1
}

part_compute() {
    local name native traced
    printf '| run | native, CPU seconds | ptedge | ratio | trace MB |\n|---|--:|--:|--:|--:|\n'
    : >ratios
    for name in $(chosen_programs "${workloads[@]}"); do
        declare -F "work_$name" >/dev/null || die "no long run is named '$name'"
        "work_$name"
        native=$(least_cpu_time native.out "${target[@]}")
        traced=$(least_cpu_time traced.out "$ptedge" run "${source_option[@]}" -- "${target[@]}")
        cmp -s -n "$(stat -c %s native.out)" native.out traced.out || die "$name printed something else"
        tail -n 6 traced.out | grep -aq 'outcome  exited with.* 0$' || die "$name: $(tail -n 6 traced.out)"
        awk "BEGIN { print \"$name\", $traced / $native, $native, $traced }" | tee -a ratios |
            awk -v bytes="$(tail -n 5 traced.out | awk '$1 == "trace" { print $2 }')" \
                '{ printf "| %s | %.2f | %.2f | %.1f | %.0f |\n", $1, $3, $4, $2, bytes / 1e6 }'
    done
    echo
    awk '$3 >= 0.2' ratios | summarise 'Times native, of the runs of 0.2 s or more' max
}
