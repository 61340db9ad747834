#!/bin/sh
# Why a URL cannot be fetched, or nothing if its server offers it. A bare name stands for that package on the
# index that uv would ask. uv itself comes from pip's.
# With `may_lack`, a server that answers that it has no such thing will do.
: "${url?}" "${apt_conf?}" "${netrc?}" "${may_lack?}"
ASK='
import base64, glob, os, re, sys, urllib.request as web
url, settings = sys.stdin.read().split("\n", 1)
try:
    if "://" not in url:
        files = [*glob.glob(os.path.expanduser("~/.config/uv/uv.toml")), *glob.glob("/etc/uv/uv.toml")]
        written = re.findall(r"(?m)^\s*(?:index-)?url\s*=\s*.(https?://[!#-&(-~]+)", "\n".join(open(one).read() for one in files))
        given = filter(None, map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL")))
        index = [*given, *written, "https://pypi.org/simple"][0]
        if url == "uv":
            sys.path += glob.glob("/usr/share/python-wheels/pip-*.whl")
            from pip._internal.commands import create_command
            index = create_command("download").parse_args([])[0].index_url
        address = re.fullmatch(r"(https?://)(?:([^:/]*):?([^/]*)@)?(.*?)/*", index)
        if not address:
            sys.exit()
        if address[2]:
            settings += " login %s password %s" % (web.unquote(address[2]), web.unquote(address[3]))
        url = address[1] + address[4] + "/" + url + "/"
    # Some servers turn away the name that urllib gives itself.
    request, login = web.Request(url, headers={"User-Agent": "dlbox"}), re.search(r" login (\S+)(?: password (.*))?", settings)
    if login:
        request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(":".join(login.groups("")).encode()).decode())
    proxies = dict(re.findall(r"Acquire::(https?)::Proxy \"(.*?)\"", settings))
    web.build_opener(web.ProxyHandler(proxies or None)).open(request, timeout=10).close()
except ImportError:
    pass
except (OSError, ValueError) as error:
    if not (sys.argv[1] and getattr(error, "code", None) == 404):
        print(error)
'
case $url in file:*) exit 0 ;; esac
[ ! -x /usr/bin/python3 ] || printf '%s\n' "$url" "$apt_conf" "$netrc" | must /usr/bin/python3 -IBc "$ASK" "$may_lack"
