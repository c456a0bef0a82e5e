#!/bin/bash
# Optimises both problems of examples/ and writes the report. Arguments go to `winnow run`.
# WINNOW is the command. MODEL (and BASE_URL) choose a real model in place of the scripted one.
set -u
read -r -a winnow <<<"${WINNOW:-winnow}"
examples=$(realpath --relative-to=. "$(dirname "$0")/../examples")
site=${SITE:-build/demo}

if [ -z "${MODEL:-}" ]; then
  echo "The model is SCRIPTED: its replies come from examples/scripted/. Every build, check and time is real."
  echo "For a real model: make demo MODEL=SPEC [BASE_URL=URL]"
fi

status=0
for problem in masked_row_broadcast csr_max_aggregation; do
  echo
  "${winnow[@]}" run "$examples/$problem.py" --name demo --no-stock-check \
    --model "${MODEL:-replay:$examples/scripted/$problem/script.json}" ${BASE_URL:+--base-url "$BASE_URL"} "$@" ||
    status=$?
  # After bad usage or Ctrl-C there is nothing to show.
  if [ "$status" = 2 ] || [ "$status" -gt 3 ]; then exit "$status"; fi
done

echo
"${winnow[@]}" report --out "$site" >/dev/null || exit
echo "The report: $(cd "$site" && pwd)/index.html"
exit "$status"
