# Finds and installs what a checkout needs, and builds it. Sourced by nvmf4j, check and interop-tests/lab,
# which set $root to the checkout. Messages go to stderr, because stdout belongs to the command's results.
# shellcheck shell=bash disable=SC2154

say() { printf 'nvmf4j: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

# Reads the version from the release file: asking java would cost a JVM start for each candidate.
is_jdk25() { # DIRECTORY
  local line
  [[ -x $1/bin/javac && -r $1/release ]] || return 1
  while read -r line; do
    [[ $line == JAVA_VERSION=\"25[.\"-]* ]] && return 0
  done < "$1/release"
  return 1
}

# Exports JAVA_HOME: the given one if it is a JDK 25, else the one on the PATH, else one from the usual places.
find_jdk() {
  if [[ -n ${JAVA_HOME:-} ]] && is_jdk25 "$JAVA_HOME"; then
    export JAVA_HOME
    return
  fi
  local javac candidate home=${HOME:-/nonexistent} on_path=()
  if javac=$(command -v javac); then
    javac=$(readlink -f "$javac")
    on_path=("${javac%/bin/javac}")
  fi
  for candidate in "${on_path[@]}" /usr/lib/jvm/* /usr/lib64/jvm/* /usr/java/* /opt/java/* /opt/*jdk* \
    "${SDKMAN_DIR:-$home/.sdkman}"/candidates/java/* "$home"/.jdks/* "$home"/.asdf/installs/java/* \
    "$home"/.local/share/mise/installs/java/*; do
    if is_jdk25 "$candidate"; then
      export JAVA_HOME=$candidate
      return
    fi
  done
  die "no JDK 25 found: install one (the package openjdk-25-jdk, or Temurin 25 from adoptium.net) or point JAVA_HOME at it"
}

as_root() { # COMMAND...
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo > /dev/null; then
    sudo "$@"
  else
    die "there is no sudo here, so run this as root and try again: $*"
  fi
}

# One unreachable third-party source fails the whole update, so only the step that needs the lists decides.
update_package_lists() {
  as_root apt-get update -qq >&2 || say "some package lists could not be updated; going on with the others"
}

require_debian_packages() { # PACKAGE...
  if ! command -v dpkg-query > /dev/null; then
    say "this is not a Debian system, so make sure that it has the equivalents of: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2> /dev/null) =~ (^|$'\n')installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing missing packages: ${missing[*]}"
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" < /dev/null >&2 || die "could not install ${missing[*]}"
}

require_maven() {
  command -v mvn > /dev/null && return
  if command -v apt-get > /dev/null; then
    require_debian_packages maven
  elif command -v dnf > /dev/null; then
    say "installing missing packages: maven"
    as_root dnf install -q -y maven < /dev/null >&2 || true
  elif command -v zypper > /dev/null; then
    say "installing missing packages: maven"
    as_root zypper --quiet --non-interactive install maven < /dev/null >&2 || true
  fi
  command -v mvn > /dev/null || die "Maven is missing: install Maven 3.8 or later and put mvn on the PATH"
}

# Directories are compared too, so that a deleted or renamed source counts as a change.
build_is_current() {
  local stamp=$root/cli/build/launcher.stamp path inputs=("$root/pom.xml")
  [[ -f $stamp && -d $root/cli/build/lib ]] || return 1
  for path in "$root"/*/pom.xml "$root"/*/src/main; do
    [[ $path == "$root"/interop-tests/* || $path == "$root"/benchmarks/* ]] || inputs+=("$path")
  done
  [[ -z $(find "${inputs[@]}" -newer "$stamp" -print -quit) ]]
}

# Leaves the command's jars in cli/build/lib. The lock is on the checkout's directory, which no clean removes.
build_if_stale() {
  build_is_current && return
  (
    flock -n 9 || { say "waiting for another build of this checkout"; flock 9; }
    build_is_current && exit
    require_maven
    say "building"
    cd "$root" || exit
    # Unlinked, not overwritten: a running target keeps its jars, and a dropped dependency does not linger.
    rm -rf cli/build/lib cli/build/launcher.stamp
    # The stamp bears the time at which the build began, so an edit made meanwhile is still newer.
    mkdir -p cli/build && touch cli/build/launcher.started || exit
    export MAVEN_OPTS="-Djansi.noreset=true ${MAVEN_OPTS:-}" # or Debian's Maven prints escape codes even when quiet
    mvn -B -q -Dstyle.color=never -pl cli -am -Dmaven.test.skip package < /dev/null >&2 9<&- || die "the build failed"
    mv cli/build/launcher.started cli/build/launcher.stamp
  ) 9< "$root" || exit 1
}
