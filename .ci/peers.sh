# shellcheck shell=bash
# Source this file for the engines that mr is raced and checked against.
#
#   peers_install  installs benches/race/requirements.txt in $peers_venv, unless it is there

peers_venv=${MR_TOOLS:-$HOME/.cache/mr}/race-venv
peers_requirements=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/benches/race/requirements.txt

peers_install() {
    cmp -s "$peers_requirements" "$peers_venv/requirements.txt" && return
    python3 -m venv "$peers_venv"
    "$peers_venv/bin/pip" install --quiet --disable-pip-version-check -r "$peers_requirements"
    cp "$peers_requirements" "$peers_venv/requirements.txt"
}
