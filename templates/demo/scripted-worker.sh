# A scripted worker, not an agent: its answers to the three tasks of PLAN.md are hard-coded.
# Its first try at B.1 is wrong on purpose, so that you can see a failed check and a retry.
say() { echo "$1"; sleep 0.6; }

say "reading the brief ($(wc -l | tr -d ' ') lines)"
mkdir -p src tests docs
case $AGENTKIT_TASK in
A.1)
    say "writing src/greet.sh"
    echo 'greet() { echo "Hello, $1!"; }' >src/greet.sh
    echo '. src/greet.sh; [ "$(greet you)" = "Hello, you!" ]' >tests/greet.sh
    summary="Added greet NAME, with a test."
    ;;
A.2)
    say "writing docs/manual.md"
    printf '# hello\n\n`sh hello [NAME]` greets NAME, or the world.\n' >docs/manual.md
    summary="Wrote the manual."
    ;;
B.1)
    say "writing hello"
    [ "$AGENTKIT_ATTEMPT" = 1 ] && name='$1' || name='${1:-world}'
    printf '. "$(dirname "$0")/src/greet.sh"\ngreet "%s"\n' "$name" >hello
    echo '[ "$(sh hello)" = "Hello, world!" ]' >tests/hello.sh
    summary="Added the hello command, which greets the world by default."
    ;;
*)
    echo "this script only knows the tasks of PLAN.md" >&2
    exit 1
    ;;
esac
printf '{"decision": "done", "summary": "%s"}\n' "$summary" >"$AGENTKIT_REPORT"
