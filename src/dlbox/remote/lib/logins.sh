#!/bin/sh
# What login scripts put on LD_LIBRARY_PATH, or at the front of PATH, in the order that results. They are read, never
# run. The arguments are scripts, and a word that ends in a slash starts another login, with that home.
# Each line is the script, the variable and a folder. An empty line ends a login.
login_folders() {
    awk '
    function expand(rest,    value) {
        gsub(/["\047]/, "", rest); gsub(/\$\{[A-Z_]+:\+/, "", rest); gsub(/:-\}|[{}]/, "", rest)
        gsub(/:~\//, ":$HOME/", rest); sub(/^~\//, "$HOME/", rest)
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
            if (name == "CUDA_VISIBLE_DEVICES") hider = text ~ /^["\047]?(-1)?["\047]?$/ ? file : ""
            known[name] = expand(text)
            for (count = split(known[name], parts, ":"); count; count--)
                if (!((name, parts[count]) in origin)) origin[name, parts[count]] = file
        }
    }
    function scan(file,    line, in_function, count, n, parts) {
        if (file in seen) return
        seen[file]
        while ((getline line <file) > 0) {
            # A function that switches between toolkits counts only when someone calls it.
            if (line ~ /^}/) in_function = 0
            if (line ~ /^[ \t]*(function[ \t]+[^ \t]+|[^ \t=#]+[ \t]*\(\)|alias )/) { in_function = line ~ /^[^ \t][^}]*$/ && line !~ /^alias/; continue }
            if (in_function || line !~ /=|setenv|source|[.][ \t]/) continue
            sub(/\r$/, "", line); sub(/(^|[ \t])#.*/, "", line)
            count = split(line, parts, /;|&&|[|][|]/)
            for (n = 1; n <= count; n++) statement(file, parts[n])
        }
        close(file)
    }
    function list(name,    count, n, parts) {
        count = split(known[name], parts, ":")
        for (n = 1; n <= count && parts[n] != "@"; n++)
            if (parts[n] ~ /^\// && parts[n] !~ /^(\/usr(\/local)?)?\/s?bin$/) print origin[name, parts[n]] "\t" name "\t" parts[n]
    }
    function finish() {
        list("LD_LIBRARY_PATH"); list("PATH")
        if (hider) print hider "\tCUDA_VISIBLE_DEVICES\t-"
        print ""; fflush(); hider = ""; split("", known); split("", origin); split("", seen)
    }
    BEGIN {
        for (at = 1; at < ARGC; at++) {
            if (ARGV[at] !~ /\/$/) { scan(ARGV[at]); continue }
            finish(); known["HOME"] = substr(ARGV[at], 1, length(ARGV[at]) - 1); known["PATH"] = "@"
        }
        finish()
    }' "$@"
}
