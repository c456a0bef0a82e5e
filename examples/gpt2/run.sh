#!/bin/sh
# From a hot spot in GPT-2 to an installed kernel. docs/guide/your-model.md goes through the steps.
#
#   [PYTHON=python3] [MODEL=SPEC] examples/gpt2/run.sh NEW_FOLDER cpu|cuda [--small]
set -eu
here=$(cd "$(dirname "$0")" && pwd)
python=$("${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
mkdir "$1"
cd "$1"
shift

"$python" "$here/capture.py" "$@"
"$python" -m winnow run problems/transformer_h_0_mlp.py --device "$1" --no-stock-check \
  --model "${MODEL:-replay:$here/script.json}"
"$python" -m winnow export 1 --out fast_mlp --name fast_mlp

"$python" "$here/borrow.py" environment
unset PYTHONPATH
environment/bin/python -m pip install --quiet --disable-pip-version-check --no-index --no-deps ./fast_mlp
environment/bin/python "$here/compare.py" "$@"
