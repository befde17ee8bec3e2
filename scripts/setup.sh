#!/usr/bin/env bash
# Builds .venv on a Python that has GNU Radio 3.10. An argument names an extra: train or dev.
set -euo pipefail
cd "$(dirname "$0")/.."

find_python() {
    # The first python3 on PATH is often not the one that GNU Radio was built for.
    for python in "${PYTHON:-}" "${CONDA_PREFIX:-}/bin/python3" python3 /usr/bin/python3; do
        if "$python" -c 'from gnuradio import gr; assert gr.version().lstrip("v").startswith("3.10")' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

apt_install() {
    if ! command -v apt-get >/dev/null; then
        echo "GNU Radio 3.10 was not found. Install it (see environment.yml for conda)," >&2
        echo "or name a Python that has it: PYTHON=/path/to/python3 make demo" >&2
        exit 1
    fi
    echo "Installing system packages with apt-get: $*"
    local sudo=""
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

if ! .venv/bin/python -c 'import pip; from gnuradio import gr' 2>/dev/null; then
    find_python >/dev/null || apt_install gnuradio python3-soapysdr python3-venv
    python=$(find_python) || { echo "This system's GNU Radio is not 3.10; use environment.yml." >&2; exit 1; }
    "$python" -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    "$python" -m venv --clear --system-site-packages .venv
fi

# Radios are listed through SoapySDR's own binding, which Debian's GNU Radio does not bring.
if ! .venv/bin/python -c 'import SoapySDR' 2>/dev/null && dpkg -s gnuradio >/dev/null 2>&1 &&
    ! dpkg -s python3-soapysdr >/dev/null 2>&1; then
    apt_install python3-soapysdr
fi

if [ "${1:-}" = dev ] && command -v apt-get >/dev/null; then
    # The tests build pretended radios, run the real modules on them, open the dashboard in a browser,
    # and send alerts to a broker.
    for package in chromium g++ iproute2 libsoapysdr-dev mosquitto openssl soapysdr-module-{rtlsdr,hackrf}; do
        dpkg -s "$package" >/dev/null 2>&1 || missing+=("$package")
    done
    [ -z "${missing:-}" ] || apt_install "${missing[@]}"
fi

# GNU Radio imports only under the major version of numpy that it was built with.
major=$(.venv/bin/python -c 'import numpy; print(numpy.__version__.split(".")[0])')
echo "Installing gr-semsense into .venv"
.venv/bin/python -m pip install --quiet --editable ".${1:+[$1]}" "numpy==$major.*"
# pip leaves an editable install uncompiled, and each start would then take half a second more.
.venv/bin/python -m compileall -q python gr-semsense/python
.venv/bin/python -c 'from gnuradio import semsense'
