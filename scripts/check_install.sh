#!/usr/bin/env bash
# Installs from a built wheel and from a git URL, outside the checkout and with no torch, on each
# Python given; by default, Debian's and that of a new conda-forge environment. In each, the demo must
# run and Companion's compiler must find the blocks. Then every dependency must have a 64-bit ARM wheel.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

if [ $# = 0 ]; then
    conda=$(command -v micromamba || command -v conda)
    "$conda" create -y -p "$work/conda" -c conda-forge pip \
        gnuradio-core=3.10.12 gnuradio-grc gnuradio-soapy gnuradio-qtgui >/dev/null
    set -- /usr/bin/python3 "$work/conda/bin/python"
fi

"$1" -m venv builder
builder/bin/pip wheel -q --no-deps -w dist "git+file://$checkout"
wheel=$(echo "$work"/dist/*.whl)

for python in "$@"; do
    for source in "$wheel" "git+file://$checkout"; do
        rm -rf venv home && mkdir home
        "$python" -m venv --system-site-packages venv
        major=$("$python" -c 'import numpy; print(numpy.__version__.split(".")[0])')
        venv/bin/pip install -q "$source" "numpy==$major.*"
        (
            export HOME="$work/home" PATH="$work/venv/bin:$(dirname "$python"):$PATH" NUMBA_CACHE_DIR="$work/kernels"
            python -c 'import importlib.util as u; assert not u.find_spec("torch")'
            semsense demo --intervals 20 | grep "Count right"
            semsense register
            python "$(command -v grcc)" -o home venv/lib/python*/site-packages/semsense/flowgraphs/demo.grc >/dev/null
            grep -q "semsense.emitter_map(" home/demo.py
            echo "ok: GNU Radio $(python -c 'from gnuradio import gr; print(gr.version())'), from ${source%%:*}"
        )
    done
done

# Debian 12 has Python 3.11 and numpy 1. Debian 13, and so Raspberry Pi OS, has 3.13 and numpy 2.
for pair in "3.11 1" "3.13 2"; do
    read -r version major <<<"$pair"
    builder/bin/pip install -q --dry-run --target arm --only-binary :all: --python-version "$version" \
        --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 "$wheel" "numpy==$major.*"
    echo "ok: every dependency has a 64-bit ARM wheel for Python $version"
done
