# Shared by the `run` scripts. It sets `root` and `build`, and defines the functions below.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${PLEAT_BUILD_DIR:-$root/build}

# Installs the Debian packages that are missing, where that needs no password. Elsewhere CMake fetches the libraries.
require() {
  command -v apt-get >/dev/null || return 0
  local missing=() package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends)
  ((EUID == 0)) || apt=(sudo -n "${apt[@]}")
  echo "Installing ${missing[*]}"
  { "${apt[@]}" update && "${apt[@]}" install "${missing[@]}"; } >/dev/null ||
    echo "They could not be installed; going on with what is here, and with pinned sources." >&2
}

# build_target <target> <CMake option>...
build_target() {
  if ! command -v cmake >/dev/null; then
    echo "pleat needs CMake 3.21 or later, and it is not installed." >&2
    exit 1
  fi
  cmake -S "$root" -B "$build" --log-level=WARNING "${@:2}" >/dev/null
  cmake --build "$build" --target "$1" --parallel "$(getconf _NPROCESSORS_ONLN)"
}

library_packages=(cmake make libboost-dev libxsimd-dev)
test_packages=(doctest-dev libeigen3-dev libstb-dev libdlpack-dev libzip-dev nlohmann-json3-dev libopencv-core-dev)

# Sets PYTHON, unless it is set, to an environment in the build folder that has these packages.
require_python() {
  require python3-venv python3-dev
  [[ -z ${PYTHON:-} ]] || return 0
  PYTHON=$build/venv/bin/python
  [[ -x $PYTHON ]] || python3 -m venv "$build/venv"
  "$PYTHON" -m pip install --quiet --disable-pip-version-check "$@"
}

# Sets PYTHON likewise, with all that is needed to build an extension of PyTorch.
require_torch() {
  require "${library_packages[@]}" ninja-build libdlpack-dev
  require_python torch numpy 'setuptools>=70.1'
}
