#!/bin/sh
# Installs the Debian and Ubuntu packages of system.txt that are missing.
set -eu
packages=$(cat "$(dirname "$0")/system.txt")

if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Make sure that your system has its equivalents of:" $packages
    exit 0
fi

missing=""
for package in $packages; do
    dpkg-query --show --showformat='${Status}\n' "$package" 2>/dev/null | grep -q "ok installed" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing"
[ "$(id -u)" = 0 ] && sudo="" || sudo=sudo
$sudo apt-get update
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing
