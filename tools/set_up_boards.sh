#!/bin/sh
# Installs the emulators and cross compilers and builds the test firmware. Where it cannot, it says so and succeeds:
# the tests that need them are then skipped, or fail under CI.
set -eu
python=$1
packages="qemu-system-arm qemu-system-misc qemu-user gcc-arm-none-eabi libnewlib-arm-none-eabi
    gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf gcc libc6-dev make xz-utils git debian-archive-keyring
    flatbuffers-compiler cmake ninja-build bzip2 libnewlib-dev libedit2 libxml2"
# A Node.js from elsewhere brings its own npm, and Debian's would displace it.
command -v node >/dev/null || packages="$packages nodejs"
command -v npm >/dev/null || packages="$packages npm"

if ! command -v apt-get >/dev/null; then
    echo "Skipping the emulated boards: their emulators and firmware come from Debian's or Ubuntu's packages." >&2
    exit 0
fi

missing=""
for package in $packages; do
    dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q "ok installed" || missing="$missing $package"
done
as_root=""
[ "$(id -u)" = 0 ] || as_root=sudo
if [ -n "$missing" ]; then
    echo "Installing:$missing" >&2
    # shellcheck disable=SC2086
    if ! { $as_root apt-get -qq update &&
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --yes --no-remove --no-install-recommends $missing >/dev/null; }; then
        echo "Skipping the emulated boards: could not install$missing." >&2
        exit 0
    fi
elif [ -z "$(apt-get indextargets)" ]; then
    # The lists of packages name Debian's mirror, and a container often has none.
    $as_root apt-get -qq update || true
fi
"$python" -m tests.boards --prepare || echo "Some of the emulated boards' firmware could not be built." >&2
