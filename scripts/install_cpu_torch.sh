#!/bin/sh
# On Linux, torch's default build brings gigabytes of CUDA libraries. Where there is no GPU, take the CPU
# build if it can be had. If not, the install that follows takes the default one.
set -u
python=$1
torch=$(grep '^torch==' constraints.txt)

[ "$(uname -s)" = Linux ] || exit 0
nvidia-smi --list-gpus >/dev/null 2>&1 && exit 0
"$python" -m pip freeze | grep -q "^$torch" && exit 0

"$python" -m pip install --quiet --no-deps "$torch+cpu" 2>/dev/null && exit 0
# uv knows where PyTorch publishes its CPU builds.
"$python" -m pip install --quiet uv &&
    "$python" -m uv pip install --python "$python" --no-deps --torch-backend cpu "$torch" && exit 0
echo "No CPU build of torch could be had, so the default build will be installed." >&2
