#!/bin/sh
# `login_settings SCRIPT...` prints what login scripts set. They are read, never run, and variables are expanded only in
# order to learn which files and folders they name. A word that ends in a slash starts another login, with that home.
# Each login is a line "login", and then a line for each entry of PATH and LD_LIBRARY_PATH, in order, and one for
# CUDA_VISIBLE_DEVICES: "set", the variable, the script that gave it, and the entry. "@" stands for the system's PATH.
# With $ALL_PATHS set, there is also a line "names", the script and the path, for any path that a script mentions.
login_settings() {
    must awk '
    function expand(rest,    value) {
        gsub(/["\047]/, "", rest); gsub(/\$\{[A-Z_]+:\+/, "", rest); gsub(/:-\}|[{}]/, "", rest)
        gsub(/:~\//, ":$HOME/", rest); gsub(/=~\//, "=$HOME/", rest); gsub(/[ \t]~\//, " $HOME/", rest)
        sub(/^~\//, "$HOME/", rest)
        while (match(rest, /\$[A-Za-z_][A-Za-z0-9_]*/) && length(value) < 4000) {
            value = value substr(rest, 1, RSTART - 1) known[substr(rest, RSTART + 1, RLENGTH - 1)]
            rest = substr(rest, RSTART + RLENGTH)
        }
        return substr(value rest, 1, 4000)
    }
    function statement(file, text,    name, count, parts) {
        sub(/^[ \t]*((then|else|do|[{])[ \t]+)?((export|declare -x)[ \t]+)?/, "", text); sub(/[ \t]+$/, "", text)
        if (sub(/^setenv[ \t]+/, "", text)) sub(/[ \t]+/, "=", text)
        if (sub(/^(source|[.])[ \t]+/, "", text)) {
            text = expand(text)
            if (text ~ /^\/[A-Za-z0-9_.\/+-]*$/ && text !~ /completion/ && !(text in seen) && !system("test -f " text))
                scan(text)
        } else if (text ~ /^[A-Za-z_][A-Za-z0-9_]*=/) {
            name = text; sub(/=.*/, "", name); text = substr(text, length(name) + 2, 4000)
            if (name == "CUDA_VISIBLE_DEVICES") devices = file "\t" text
            known[name] = expand(text)
            for (count = split(known[name], parts, ":"); count; count--)
                if (!((name, parts[count]) in origin)) origin[name, parts[count]] = file
        }
    }
    function scan(file,    line, status, in_function, count, n, parts) {
        if (file in seen) return
        seen[file]
        while ((status = (getline line <file)) > 0) {
            if (ENVIRON["ALL_PATHS"] && line !~ /^[ \t]*#/) mentions(file, line)
            # A function that switches between toolkits counts only when someone calls it.
            if (line ~ /^}/) in_function = 0
            if (line ~ /^[ \t]*(function[ \t]+[^ \t]+|[^ \t=#]+[ \t]*\(\)|alias )/) { in_function = line ~ /^[^ \t][^}]*$/ && line !~ /^alias/; continue }
            if (in_function || line !~ /=|setenv|source|[.][ \t]/) continue
            sub(/\r$/, "", line); sub(/(^|[ \t])#.*/, "", line)
            count = split(line, parts, /;|&&|[|][|]/)
            for (n = 1; n <= count; n++) statement(file, parts[n])
        }
        if (status < 0) { print file ": Permission denied" >"/dev/stderr"; exit 1 }
        close(file)
    }
    function mentions(file, text,    count, parts) {
        gsub(/:[-=]\//, " /", text); text = expand(text)
        for (count = split(text, parts, /[ \t\r:;=()`]+|-[IL]/); count; count--)
            if (parts[count] ~ /^\/./) print "names\t" file "\t" parts[count]
    }
    function list(name,    count, n, parts) {
        count = split(known[name], parts, ":")
        for (n = 1; n <= count; n++) print "set\t" name "\t" origin[name, parts[n]] "\t" parts[n]
    }
    function finish() {
        print "login"; list("LD_LIBRARY_PATH"); list("PATH")
        if (devices) print "set\tCUDA_VISIBLE_DEVICES\t" devices
        devices = ""; split("", known); split("", origin); split("", seen)
    }
    BEGIN {
        for (at = 1; at < ARGC; at++) {
            if (ARGV[at] !~ /\/$/) { scan(ARGV[at]); continue }
            finish(); known["HOME"] = substr(ARGV[at], 1, length(ARGV[at]) - 1); known["PATH"] = "@"
        }
        finish()
    }' "$@"
}
