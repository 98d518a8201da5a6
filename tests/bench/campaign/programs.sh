# shellcheck shell=bash
# The programs of the campaign benchmark. program_NAME writes a seed into the current folder, and
# sets `target` to a command that no input can make write files, start programs or use the network.
# shellcheck disable=SC2034 # for campaign.sh

tuning_programs=(xmllint readelf busybox pdftotext djpeg tiffinfo lua sqlite3 jq)
# Nothing is tuned on these, so they show what other programs can expect.
held_out_programs=(exiv2 flac duktape)

# picture SIDE: a square of colours, as a PPM file.
picture() {
    awk -v side="$1" 'BEGIN {
        printf "P6\n%d %d\n255\n", side, side
        for (y = 0; y < side; y++)
            for (x = 0; x < side; x++)
                printf "%c%c%c", 1 + x * 15 % 255, 1 + x * y % 255, 1 + (x * x + y * 7) % 251
    }'
}

program_xmllint() {
    cat >note.xml <<'END'
<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE note [<!ELEMENT note ANY><!ENTITY who "world">]>
<note xmlns:x="urn:x" id="1"><!-- a comment --><x:to>&who;</x:to><![CDATA[<raw>]]></note>
END
    target=(xmllint --nonet @@)
}

program_readelf() {
    echo 'extern int count; int next(void) { return ++count; }' | cc -O2 -xc -c - -o object.o
    target=(readelf -aW @@)
}

# Linked statically.
program_busybox() {
    seq 100 | gzip -n >numbers.gz
    target=(busybox gunzip -c @@)
}

# Written in C++.
program_pdftotext() {
    awk 'function put(text) { printf "%s", text; size += length(text) }
         { if (NR == 1) put("%PDF-1.4\n"); offsets[NR] = size; gsub(/\|/, "\n")
           put(NR " 0 obj\n" $0 "\nendobj\n") }
         END { printf "xref\n0 %d\n0000000000 65535 f \n", NR + 1
               for (i = 1; i <= NR; i++) printf "%010d 00000 n \n", offsets[i]
               printf "trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", NR + 1, size }' \
        >page.pdf <<'END'
<</Type/Catalog/Pages 2 0 R>>
<</Type/Pages/Kids[3 0 R]/Count 1>>
<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>
<</Length 40>>|stream|BT /F 12 Tf 20 50 Td (Hello world) Tj ET|endstream
<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>
END
    target=(pdftotext @@ -)
}

program_djpeg() {
    picture 16 | cjpeg -optimize >square.jpg
    target=(djpeg @@)
}

program_tiffinfo() {
    picture 8 | ppm2tiff -c lzw square.tif
    target=(tiffinfo -D @@)
}

# The input sees no library but these three.
program_lua() {
    cat >words.lua <<'END'
local lengths = {}
for word in ("one two three"):gmatch("%a+") do lengths[#lengths + 1] = #word * 2.5 end
table.sort(lengths, function(a, b) return a > b end)
return string.format("%5.1f", math.max(table.unpack(lengths)))
END
    target=(lua5.4 -e 'load(io.read("a"), "input", "t", {string = string, table = table, math = math})()')
}

# The input is a database. As commands it could write files, even with -safe.
program_sqlite3() {
    sqlite3 small.db "PRAGMA page_size = 512; CREATE TABLE t(a INTEGER PRIMARY KEY, b TEXT);
        CREATE INDEX i ON t(b); INSERT INTO t VALUES (1, 'one'), (2, 'two');"
    target=(sqlite3 -safe -readonly 'file:@@?immutable=1'
        "SELECT upper(b), sum(a) FROM t WHERE b LIKE '%o%' GROUP BY 1; PRAGMA integrity_check;")
}

program_jq() {
    printf '%s\n' '{"name": "caf\u00e9", "sizes": [1, -2.5e3, null], "more": {"yes": true}}' >object.json
    target=(jq . @@)
}

program_exiv2() {
    picture 8 | cjpeg -optimize >photo.jpg
    exiv2 -M'set Exif.Image.Make Maker' -M'set Exif.Photo.ExposureTime 1/60' \
        -M'set Iptc.Application2.Caption square' photo.jpg
    target=(exiv2 -pa @@)
}

program_flac() {
    picture 12 | tail -c 400 | flac --silent --no-padding --no-seektable --force-raw-format \
        --endian=little --sign=signed --channels=2 --bps=16 --sample-rate=8000 -o sound.flac -
    target=(flac --silent --test @@)
}

# Its scripts can print, and no more.
program_duktape() {
    cat >words.js <<'END'
var lengths = "one two three".split(/\s+/).map(function (word) { return word.length * 2.5; });
print(JSON.stringify({ longest: Math.max.apply(null, lengths) }));
END
    target=(duk @@)
}

# choose NAME: sets `seeds` and `target`.
choose() {
    declare -F "program_$1" >/dev/null || die "no program is named '$1'"
    seeds=$PWD/seeds/$1
    rm -rf "$seeds" && mkdir -p "$seeds" && cd "$seeds" || exit
    "program_$1"
    cd "$OLDPWD" || exit
    target[0]=$(command -v "${target[0]}") || die "$1 is missing; run scripts/install-packages --bench"
}
