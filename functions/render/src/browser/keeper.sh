# shellcheck shell=sh
# Runs the browser with our standard input and output as its DevTools pipe. The browser ends when
# that pipe closes, so even after fetchonce is killed, nothing of it is left.
exec 3<&0 4>&1 </dev/null >/dev/null
# If the machine runs out of memory, Linux should end the browser and not the server.
{ echo 500 >/proc/self/oom_score_adj; } 2>/dev/null
# A few dumps of a crashed tab would fill the temporary folder.
# shellcheck disable=SC3045
ulimit -c 0
"$@" &
exec 3<&- 4>&-
trap : TERM
wait $!
trap '' TERM
kill -TERM 0
rm -rf "$HOME" || { sleep 1; rm -rf "$HOME"; }
kill -KILL 0
