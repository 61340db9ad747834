#!/bin/sh
# Run a script with the index, the proxy and the certificates that any user's uv, pip or git needs.
: "${uv_pinned?}" "${pip_index?}" "${proxy?}" "${script?}"
export UV_PINNED="$uv_pinned" UV_HTTP_TIMEOUT=300 NO_COLOR=1
[ -z "$pip_index" ] || export UV_DEFAULT_INDEX="$pip_index" PIP_INDEX_URL="$pip_index"
# pip ignores an index that is served over plain HTTP, unless its server is named as trusted.
case $pip_index in http://*) server=${pip_index#http://} server=${server%%/*}; export PIP_TRUSTED_HOST="${server##*@}" ;; esac
[ -z "$proxy" ] || export http_proxy="$proxy" https_proxy="$proxy"
if [ -e /etc/ssl/certs/ca-certificates.crt ]; then
    export SSL_CERT_FILE="${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}"
    export PIP_CERT="${PIP_CERT:-$SSL_CERT_FILE}"
fi
eval "$script"
