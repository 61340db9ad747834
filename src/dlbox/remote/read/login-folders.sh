#!/bin/sh
# Each folder that a login script puts on LD_LIBRARY_PATH, or at the front of PATH, with plain variables filled in.
set --
for file in /etc/environment /etc/profile /etc/profile.d/*.sh /etc/bash.bashrc /root/.bashrc /root/.profile \
    /home/*/.bashrc /home/*/.*profile /home/*/.zshrc /home/*/.zshenv; do
    if [ -f "$file" ] && [ -r "$file" ]; then set -- "$@" "$file"; fi
done
awk '
    FNR == 1 { split("", known); home = FILENAME; sub(/\/[^\/]*$/, "", home); known["HOME"] = home; known["PATH"] = "@" }
    # A function that switches between toolkits counts only when someone calls it.
    FNR == 1 || /^}/ { in_function = 0 }
    /^(function[ \t]+[^ \t]+|[^ \t=#]+[ \t]*\(\))[^}]*$/ { in_function = 1 }
    in_function { next }
    { sub(/^[ \t]*(export[ \t]+)?/, ""); sub(/\r$/, "") }
    /^[A-Za-z_][A-Za-z0-9_]*=/ {
        name = $0; sub(/=.*/, "", name)
        rest = substr($0, length(name) + 2, 4000); value = ""
        sub(/([ \t]+#|;).*/, "", rest); gsub(/["\047]/, "", rest); sub(/[ \t]+$/, "", rest)
        gsub(/\$\{[A-Z_]+:\+/, "", rest); gsub(/[{}]/, "", rest)
        while (match(rest, /\$[A-Za-z_][A-Za-z0-9_]*/)) {
            value = value substr(rest, 1, RSTART - 1) known[substr(rest, RSTART + 1, RLENGTH - 1)]
            rest = substr(rest, RSTART + RLENGTH)
        }
        value = substr(value rest, 1, 4000)
        if (name !~ /^(LD_LIBRARY_)?PATH$/) { known[name] = value; next }
        count = split(value, parts, ":")
        for (n = 1; n <= count && parts[n] != "@"; n++) {
            if (parts[n] ~ /^~\//) parts[n] = home substr(parts[n], 2)
            if (parts[n] ~ /^\// && parts[n] !~ /^(\/usr(\/local)?)?\/s?bin$/) print FILENAME "\t" name "\t" parts[n]
        }
    }' "$@"
