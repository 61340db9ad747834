#!/bin/sh
# Why a URL cannot be fetched, or nothing if its server offers it. With no URL, it is that of uv on pip's own index.
: "${url?}" "${apt_conf?}" "${netrc?}"
ASK='
import base64, glob, re, sys, urllib.request as web
url, settings = sys.stdin.read().split("\n", 1)
try:
    if not url:
        sys.path += glob.glob("/usr/share/python-wheels/pip-*.whl")
        from pip._internal.commands import create_command
        url = create_command("download").parse_args([])[0].index_url.rstrip("/") + "/uv/"
    request, login = web.Request(url), re.search(r" login (\S+)(?: password (.*))?", settings)
    if login:
        request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(":".join(login.groups("")).encode()).decode())
    proxies = dict(re.findall(r"Acquire::(https?)::Proxy \"(.*?)\"", settings))
    web.build_opener(web.ProxyHandler(proxies or None)).open(request, timeout=10).close()
except ImportError:
    pass
except (OSError, ValueError) as error:
    print(error)
'
case $url in file:*) exit 0 ;; esac
[ ! -x /usr/bin/python3 ] || printf '%s\n' "$url" "$apt_conf" "$netrc" | must /usr/bin/python3 -IBc "$ASK"
