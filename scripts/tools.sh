# Finds and installs what a checkout needs, and builds it. The other scripts source this file, and first
# set $root to the checkout. Messages go to stderr, because stdout belongs to the command's results.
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

# Without a terminal nobody can type a password, so sudo must fail instead of asking for one.
sudo=(sudo)
[[ -t 0 || -t 2 ]] || sudo+=(-n)

as_root() { # COMMAND...
  if (($(id -u) == 0)); then
    "$@"
  elif command -v sudo > /dev/null; then
    "${sudo[@]}" "$@"
  else
    die "there is no sudo here, so run this as root and try again: $*"
  fi
}

# One unreachable third-party source fails the whole update, so a failure here is not fatal.
update_package_lists() {
  as_root apt-get update -qq >&2 || say "some package lists could not be updated; going on with the others"
}

install_packages() { # MANAGER PACKAGE...
  case $1 in
    apt-get) as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
      -o "DPkg::Lock::Timeout=${apt_lock_seconds:-300}" "${@:2}" ;;
    dnf) as_root dnf install -q -y "${@:2}" ;;
    zypper) as_root zypper --quiet --non-interactive install "${@:2}" ;;
  esac < /dev/null >&2
}

# Prints nothing if the system has none of the three.
package_manager() {
  local manager
  for manager in apt-get dnf zypper; do
    ! command -v "$manager" > /dev/null || { echo "$manager"; return; }
  done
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
  install_packages apt-get "${missing[@]}" || die "could not install ${missing[*]}"
}

require_maven() {
  command -v mvn > /dev/null && return
  local manager
  manager=$(package_manager)
  if [[ $manager == apt-get ]]; then
    require_debian_packages maven
  elif [[ -n $manager ]]; then
    say "installing missing packages: maven"
    install_packages "$manager" maven || true
  fi
  command -v mvn > /dev/null || die "Maven is missing: install Maven 3.8 or later and put mvn on the PATH"
}

# Searches where the dynamic loader does, and starts no process. As for the loader, the first file of a name decides.
has_library() { # SONAME...
  local soname directory directories
  IFS=: read -ra directories <<< "${LD_LIBRARY_PATH:-}"
  for soname; do
    for directory in "${directories[@]}" /usr/local/lib {/usr,}/lib/"$HOSTTYPE"-linux-gnu /usr/lib64 /usr/lib; do
      [[ -e $directory/$soname ]] || continue
      [[ -s $directory/$soname ]] && return 0
      break
    done
  done
  return 1
}

# Installs the libraries of the io_uring and libaio engines, and those of RDMA if there is an RDMA device. The demo also
# works without them, and then says in one line what is missing. So this is silent if it may not install, and never fails.
set_up_demo() {
  local manager missing=() devices=(/sys/class/infiniband/*) apt_lock_seconds=10
  has_library liburing.so.2 || missing+=(uring)
  has_library libaio.so.1 libaio.so.1t64 || missing+=(aio)
  [[ ! -e ${devices[0]} ]] || { has_library libibverbs.so.1 && has_library librdmacm.so.1; } || missing+=(rdma)
  ((${#missing[@]})) || return 0

  manager=$(package_manager)
  [[ -n $manager ]] || return 0
  if (($(id -u) != 0)); then
    command -v sudo > /dev/null || return 0
    sudo -n true 2> /dev/null || ask_for_password || return 0
  fi

  local library packages=()
  say "installing the libraries that the demo needs for its full speed"
  [[ $manager != apt-get ]] || update_package_lists
  for library in "${missing[@]}"; do
    case $manager:$library in
      dnf:uring) packages+=(liburing) ;;
      *:uring) packages+=(liburing2) ;;
      apt-get:aio) apt-cache show libaio1t64 &> /dev/null && packages+=(libaio1t64) || packages+=(libaio1) ;;
      dnf:aio) packages+=(libaio) ;;
      zypper:aio) packages+=(libaio1) ;;
      apt-get:rdma) packages+=(libibverbs1 librdmacm1 ibverbs-providers) ;;
      dnf:rdma) packages+=(libibverbs librdmacm) ;;
      zypper:rdma) packages+=(libibverbs libibverbs1 librdmacm1) ;;
    esac
  done
  install_packages "$manager" "${packages[@]}" || say "could not install ${packages[*]}; going on without"
}

# Fails at once without a terminal. Ctrl-C only declines, and does not end the calling script.
ask_for_password() {
  [[ -t 0 && -t 2 ]] || return 1
  local status=0
  trap : INT
  sudo -v -p "nvmf4j: password for %p, to install the demo's I/O libraries (Ctrl-C skips this): " || status=1
  trap - INT
  return $status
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
    # Delete the jars instead of overwriting them, so that a running target keeps its own and no unused jar remains.
    rm -rf cli/build/lib cli/build/launcher.stamp
    # The stamp has the time at which the build began, so an edit made meanwhile is still newer.
    mkdir -p cli/build && touch cli/build/launcher.started || exit
    export MAVEN_OPTS="-Djansi.noreset=true ${MAVEN_OPTS:-}" # or Debian's Maven prints escape codes even when quiet
    mvn -B -q -Dstyle.color=never -pl cli -am -Dmaven.test.skip package < /dev/null >&2 9<&- || die "the build failed"
    mv cli/build/launcher.started cli/build/launcher.stamp
  ) 9< "$root" || exit 1
}
