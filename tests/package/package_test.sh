#!/usr/bin/env bash
# usage: package_test.sh CMAKE CPACK CC
# The installed files work where they are put, for a user who is not root.
here=$(realpath "$(dirname "$0")")
# shellcheck source=../lib.sh
source "$here/../lib.sh"
cmake=$1 cpack=$2 cc=$3
skip_if_sanitized "a library built with sanitizers links only into programs that have them too"

quietly() {
    "$@" >log.txt 2>&1 || fail "$*: $(tail -20 log.txt)"
}

files_in() {
    (cd "$1" && find . ! -type d | sort)
}

umask 022
quietly "$cmake" --install "$PTEDGE_BUILD" --prefix "$scratch/installed"
quietly "$cpack" --config "$PTEDGE_BUILD/CPackConfig.cmake" -B "$scratch/deb"
dpkg-deb -x deb/ptedge_*.deb root
prefix=$scratch/root/usr
expect_equal "the package's files" "$(files_in installed)" "$(files_in "$prefix")"
for dependency in afl++ libelf1; do
    [[ $(dpkg-deb -f deb/ptedge_*.deb Depends) == *$dependency* ]] || fail "no need of $dependency"
done
! grep -rlF "$PTEDGE_BUILD/" "$prefix" || fail "these files name the build tree"

# The library.
libraries=$(dirname "$(find "$prefix" -name libptedge.a)")
declared=$(cat "$prefix"/include/ptedge/*.h | tr '\n' ' ' | grep -oE 'PTEDGE_API [^(;"]*\(' |
    grep -oE 'ptedge_\w+\($' | tr -d '(' | sort)
defined() { nm --defined-only "$@" | awk 'NF == 3 { print $3 }' | sort; }
expect_equal "shared symbols" "$declared" "$(defined -D "$libraries/libptedge.so")"
expect_equal "static symbols" "$declared" "$(defined -g "$libraries/libptedge.a")"

quietly env CC="$cc" "$cmake" -S "$here/user" -B user -DCMAKE_PREFIX_PATH="$prefix"
quietly "$cmake" --build user
export PKG_CONFIG_PATH=$libraries/pkgconfig
read -ra flags < <(pkg-config --cflags --libs ptedge)
quietly "$cc" "$here/user/user.c" -o user/pc_shared "${flags[@]}" -Wl,-rpath,"$libraries"
read -ra flags < <(pkg-config --static --cflags --libs ptedge)
if "$cc" -static -x c - -o probe -u elf_begin "${flags[@]}" <<<'int main(void) { return 0; }' 2>log.txt ||
    ! grep -q "undefined reference to .eu_" log.txt; then
    quietly "$cc" -static "$here/user/user.c" -o user/pc_static "${flags[@]}"
else
    skip_part "a wholly static program" "this libelf.a lacks its own eu_ functions, as Debian 13's does"
fi
for program in user/with_{shared,static} user/pc_*; do
    expect_equal "$program" '1001 1000 3' "$("$program")"
    needed=$(readelf -d "$program" | grep -o 'libptedge[.a-z0-9]*' || true)
    expect_equal "$program needs" "$([[ $program == *static ]] || echo libptedge.so.0)" "$needed"
done

# The drop-in libxdc needs no other library, and offers nothing else.
for release in 2:. 1:libxdc1; do
    folder=$prefix/lib/ptedge/${release#*:}
    declared=$(grep -oE '^LIBXDC_API [^(]*' "$folder/libxdc.h" | grep -oE 'libxdc_\w+$' | sort)
    expect_equal "libxdc.so" "$declared" "$(defined -D "$folder/libxdc.so")"
    expect_equal "libxdc.a" "$declared" "$(defined -g "$folder/libxdc.a")"
    quietly "$cc" -x c - -I"$folder" -L"$folder" -l:libxdc.a -o xdc_user \
        <<<$'#include <libxdc.h>\nint main(void) { return libxdc_get_release_version(); }'
    expect_equal "libxdc's release" "${release%:*}" "$(./xdc_user || echo $?)"
done

# The man page.
expect_equal "groff's warnings" '' "$(groff -man -ww -z "$prefix/share/man/man1/ptedge.1" 2>&1)"
groff -man -Tascii -P-cbou "$prefix/share/man/man1/ptedge.1" >manual.txt
for command in fuzz run record cover triage edges map dump flow doctor; do
    for option in $("$PTEDGE" "$command" --help | grep -oE '^ +(-., )?--[a-z0-9:-]+' | grep -o -- '--.*'); do
        [[ $option =~ ^--(help|usage)$ ]] || grep -qE -- "^ +(-., )?$option" manual.txt ||
            fail "the man page lacks $option of $command"
    done
done

# The command.
chmod 755 .
mkdir -m 777 work
cp -r "$PTEDGE_BUILD/examples/unarchive" "$here/../../examples/seeds/archive" work
chmod -R a+rX work
cd work
as_user=(env AFL_NO_UI=1 AFL_NO_AFFINITY=1 TMPDIR="$PWD" PATH="$prefix/bin:$PATH")
((EUID)) || as_user=(setpriv --reuid nobody --regid nogroup --clear-groups "${as_user[@]}")
quietly "${as_user[@]}" ptedge doctor
grep -q "its files in $prefix/lib/ptedge" log.txt || fail "other files are used: $(cat log.txt)"
quietly "${as_user[@]}" ptedge fuzz -i archive -o out -E 300 -s 1 -t 10000 -- ./unarchive @@
(($(find out/default/queue -name 'id:*' | wc -l) > 1)) || fail "the corpus did not grow"
quietly "${as_user[@]}" ptedge cover -i out --html report -- ./unarchive @@
grep -q '^unarchive ' log.txt || fail "the summary does not name the program: $(cat log.txt)"
[[ -s report/index.html ]] || fail "there is no page"
