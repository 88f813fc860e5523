# The first process of every sandbox. It evaluates requests from stdin, and exits when stdin closes,
# which ends the sandbox even if evalkit was killed. So it never waits for a command.
# Commands' output leaves by stderr and everything else by stdout, each ended by the request's mark.
unset SUPERVISOR
exec 4>&2 2>/dev/null
trap '' HUP INT TERM
set -m  # each command gets a process group, which `stop` kills
locale=${LC_ALL+LC_ALL=$LC_ALL} LC_ALL=C  # here, lengths are in bytes. Commands get the image's locale back
out=4  # where the running command's output goes

# What a command's children print must stay out of later commands' output. So each command has its own
# pipe and a relay, except that a lent pipe spares the relay until a command leaves a process behind.
borrow() {  # The lent pipe comes as stdout, and replies go back through stdin's socket.
    exec 5>&1 1>&0
    out=5
}

run() {  # MARK SCRIPT
    if ((out == 5)); then launch "$@" >&5 & else launch "$@" | cat >&4 4>&- & fi
    job=$!
}

launch() {
    exec </dev/null 4>&- 5>&-
    trap : HUP INT TERM
    [[ ! $locale ]] || export "$locale"
    echo 1000 >/proc/self/oom_score_adj
    eval "$2"
    echo "$1$?"
}

check() {  # MARK. A command can kill the process that would report its end.
    kill -0 $job || echo "${1}137" >&$out
}

stop() {  # MARK
    kill -KILL %%
    echo "${1}124" >&$out
}

finish() {  # MARK. Answers with the next command's descriptor.
    if ((out == 5)); then
        wait $job
        if kill -0 -1; then drain </proc/self/fd/5; exec 5>&-; out=4; fi
    else
        { kill -KILL $job; wait $job; drain; } </proc/$job/fd/0
    fi
    echo "$1$out" >&4
}

drain() {  # Children that still hold a command's pipe can go on writing, to nowhere.
    read -r -n 1 -t 0.01
    (($? == 1)) || { cat <&0 >/dev/null 4>&- 5>&- & }
}

show() {  # PATH LIMIT. A short text, the usual case, costs no process.
    local text
    [[ -f $1 && -r $1 ]] || return 1
    if IFS= read -r -d '' -n 65536 text <"$1"; then head -c "$2" <"$1"; else printf %s "$text"; fi
}

list() (  # PATH
    shopt -s dotglob globstar
    for path in "$1" "$1"/**; do
        if [[ -f $path && ! -L $path ]]; then printf '%s\0' "$path"; fi
    done
)

feed() {  # SIZE SCRIPT. Bytes that the script leaves unread must not be taken for requests.
    head -c "$1" | {
        eval "$2" 2>&1
        status=$?
        if read -r -d '' -n 1; then cat >/dev/null; fi
        exit $status
    }
}

# A request's size comes first. Up to a delimiter, bash would read one byte a system call.
while read -r size && read -r -N "$size" request; do eval "$request"; done
kill -KILL %%
exit 0
