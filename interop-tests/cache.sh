# Fills entries of the directory $cache. Sourced by the scripts that fetch something from Debian.
# shellcheck shell=bash disable=SC2154
#
# A cache entry is made in a staging directory, under a lock, and then renamed into place. So an entry that
# exists is whole and never changes, whoever else is preparing and wherever an earlier run was interrupted.

fill_once() { # ENTRY FUNCTION: the function fills the directory that it is given
  [[ -d $1 ]] && return
  (
    flock -n 9 || { say "waiting for another run to fill $cache"; flock 9; }
    [[ -d $1 ]] && exit
    trap 'rm -rf "$cache/staging"' EXIT
    rm -rf "$cache/staging"
    mkdir -p "$cache/staging/entry"
    "$2" "$cache/staging/entry" < /dev/null >&2
    sync -f "$cache/staging"
    mv -T "$cache/staging/entry" "$1"
  ) 9> "$cache/lock"
}
