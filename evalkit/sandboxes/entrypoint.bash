# Starts an image's ENTRYPOINT, given as the arguments, and waits for the services that it starts. Harbor takes
# seconds to reach the agent, so tasks with no health check count on that. It fails if the ENTRYPOINT does.
"$@" sh -c 'sleep infinity' &
entrypoint=$!

is_ready() {  # It has come to its end or to the command that it was given, or something listens.
    [[ ! $entrypoint ]] && return
    for file in /proc/[0-9]*/cmdline; do
        { read -r -d '' program && read -r -d '' time; } <"$file" && [[ "$program $time" == 'sleep infinity' ]] && return
    done
    [[ $(cat /proc/net/tcp*) == *':0000 0A '* ]]
}

is_busy() {
    for file in /proc/[0-9]*/task/*/stat; do
        read -r line <"$file" && [[ $line != "$$ "* && $line == *') '[RD]' '* ]] && return
    done
}

for ((quiet = 0; quiet < 3 && SECONDS < 5; )); do
    sleep 0.02
    if [[ $entrypoint ]] && ! kill -0 "$entrypoint" 2>/dev/null; then
        wait "$entrypoint" || exit
        entrypoint=
    fi
    if { ! is_busy && is_ready; } 2>/dev/null; then ((++quiet)); else quiet=0; fi
done
exit 0
