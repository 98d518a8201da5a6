# shellcheck shell=bash
# The part that measures real servers under --socket. Each is also set up for loopback alone.
# shellcheck disable=SC2154,SC2034 # shared with campaign.sh

server_lighttpd() {
    mkdir -p site/folder uploads
    echo '<p>Hello</p>' >site/index.html
    cat >lighttpd.conf <<END
server.bind = "127.0.0.1"
server.port = 8080
server.document-root = "$PWD/site"
server.upload-dirs = ("$PWD/uploads")
index-file.names = ("index.html")
END
    printf 'GET /index.html?a=b HTTP/1.1\r\nHost: localhost\r\nRange: bytes=0-5\r\n\r\n' >seeds/get
    socket=tcp:8080 target=(/usr/sbin/lighttpd -D -f "$PWD/lighttpd.conf")
}

server_dnsmasq() {
    printf '\x12\x34\1\0\0\1\0\0\0\0\0\0\3www\7example\4test\0\0\1\0\1' >seeds/query
    socket=udp:5353
    target=(/usr/sbin/dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --port=5353
        --listen-address=127.0.0.1 --bind-interfaces --address=/example.test/127.0.0.2)
}

part_servers() {
    local plain=("${fuzz[@]}") fuzz socket server rate cpu_rate stability source mode
    # scripts/install-packages leaves them out, as Debian would start lighttpd as a service.
    if [[ ! -x /usr/sbin/lighttpd || ! -x /usr/sbin/dnsmasq ]]; then
        echo 'left out: it needs the packages lighttpd and dnsmasq-base'
        return
    fi
    echo '| server | socket | source, mode | runs/s | runs per CPU second | stability | corpus |'
    echo '|---|---|---|--:|--:|--:|--:|'
    for server in lighttpd dnsmasq; do
        mkdir -p "$server/seeds"
        cd "$server" || exit
        "server_$server"
        cd .. || exit
        seeds=$server/seeds fuzz=("${plain[@]}" --socket "$socket")
        race "$server" "${DURATION:-25}" ptedge
        read -r rate cpu_rate stability < <(figures "$server-ptedge")
        read -r source mode _ < <(ptedge_figures "$server-ptedge")
        printf '| %s | %s | %s, %s | %.0f | %.0f | %s | %s |\n' "$server" "$socket" "$source" "$mode" \
            "$rate" "$cpu_rate" "$stability" "$(statistic "$server-ptedge/default/fuzzer_stats" corpus_count)"
    done
}
