#!/bin/sh
# `download URL FILE CONF LOGIN` is how a host fetches any file. apt's helper is on every host, follows the host's
# own proxy settings, and resumes a file that was begun. CONF is more configuration for it, and LOGIN a line of
# netrc, which keeps a password off the command line. apt has no FTP, and would show a query, which may be a
# signature, on its own command line. Python fetches a URL that has one, from its start and by dlbox_proxy alone.
FETCH_QUERY='
import base64, re, shutil, sys, urllib.request as web
url, settings = sys.stdin.read().split("\n", 1)
proxies = dict(re.findall(r"Acquire::(https?)::Proxy \"(.*?)\"", settings))
request, login = web.Request(url), re.search(r" login (\S+)(?: password (.*))?", settings)
if login:
    request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(":".join(login.groups("")).encode()).decode())
try:
    with web.build_opener(web.ProxyHandler(proxies or None)).open(request, timeout=60) as answer, open(sys.argv[1], "wb") as file:
        shutil.copyfileobj(answer, file)
        if answer.length:
            raise OSError(f"the connection ended {answer.length} bytes early")
except OSError as error:
    sys.exit(f"E: The download failed: {error}")
'
download() (
    private=$(mktemp -d -p /var/tmp) || exit
    trap 'rm -rf "$private"' EXIT
    printf '%s\n' "$3" >"$private/conf"
    if [ -n "$4" ]; then
        printf '%s\n' "$4" >"$private/netrc"
        echo "Dir::Etc::netrc \"$private/netrc\";" >>"$private/conf"
    fi
    case $1 in
        ftp*) printf 'url = "%s"' "$1" | curl -K - -fsSL --retry 3 -C - -o "$2" ;;
        http*'?'*=*) printf '%s\n' "$1" "$3" "$4" | python3 -c "$FETCH_QUERY" "$2" ;;
        *) /usr/lib/apt/apt-helper -c "$private/conf" -o APT::Sandbox::User=root download-file "$1" "$2" ;;
    esac || exit
    # For a file: URL, apt makes a link.
    [ ! -L "$2" ] || cp --remove-destination "$(readlink -f "$2")" "$2"
)
