# Fetches the guest's kernel from Debian into the user's cache. Sourced by interop-tests/lab.
# shellcheck shell=bash disable=SC2154

# shellcheck source=interop-tests/cache.sh
. "$root/interop-tests/cache.sh"
cache=${XDG_CACHE_HOME:-$HOME/.cache}/nvmf4j/lab

# Sets $kernel (the unpacked package), $version and $siw (the directory of siw.ko, filled only for that driver).
prepare_kernel() { # rxe|siw
  mkdir -p "$cache"
  cache=$(readlink -f "$cache")
  kernel=$cache/kernel
  fill_once "$kernel" fetch_kernel
  version=$(ls "$kernel/lib/modules")
  siw=$cache/siw-mended-$version
  if [[ $1 == siw ]]; then
    require_debian_packages gcc make libelf1
    fill_once "$siw" build_siw
  fi
}

unpack() { # DIRECTORY PACKAGE...
  mkdir -p "$1"
  (
    cd "$1" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:2}" || exit
    for deb in *.deb; do
      dpkg-deb -x "$deb" . && rm "$deb" || exit
    done
  )
}

unpack_current_kernel() { # DIRECTORY
  local package
  package=$(apt-cache depends linux-image-6.12-amd64 2> /dev/null | awk '/Depends: linux-image/ { print $2 }')
  [[ -n $package ]] && unpack "$1" "$package"
}

fetch_kernel() { # DIRECTORY
  say "fetching Debian's Linux 6.12 into $cache"
  if ! unpack_current_kernel "$1"; then
    update_package_lists
    unpack_current_kernel "$1" || die "could not fetch linux-image-6.12-amd64, which is in Debian 12's security suite"
  fi
  depmod -b "$1" "$(ls "$1/lib/modules")"
}

# Debian leaves soft iWARP out of its kernels, so it is compiled from Debian's kernel source.
build_siw() { # DIRECTORY
  say "compiling the soft iWARP driver for Linux $version"
  local work=$cache/staging/work base=${version%-amd64}
  local headers=$work/usr/src/linux-headers-$version
  unpack "$work" linux-source-6.12 "linux-headers-$version" "linux-headers-$base-common" "linux-kbuild-$base" ||
    die "could not fetch the headers of Linux $version; if Debian has replaced that kernel, delete $cache"
  tar -C "$work" -xf "$work/usr/src/linux-source-6.12.tar.xz" --strip-components=4 \
    linux-source-6.12/drivers/infiniband/sw/siw
  mend_siw_accept "$work/siw/siw_cm.c"
  echo "include $work/usr/src/linux-headers-$base-common/Makefile" > "$headers/Makefile"
  make -s -j "$(nproc)" -C "$headers" M="$work/siw" CONFIG_RDMA_SIW=m CONFIG_DEBUG_INFO_BTF_MODULES= modules
  cp "$work/siw/siw.ko" "$1"
}

# siw replies to a connection request before it gives the socket to the queue pair. A first message that arrives in
# between is never read, so that connect times out. This hands the socket over first.
mend_siw_accept() { # FILE
  local accept='/^int siw_accept(/,/^}/' reply='/rv = siw_send_mpareqrep(/'
  [[ $(sed -n "$accept{${reply}p}" "$1" | wc -l) == 1 ]] ||
    die "siw_accept has changed in Linux $version; adapt mend_siw_accept in interop-tests/guest/kernel.sh"
  sed -i "$accept{${reply}i if (!wait_for_peer_rts) siw_qp_socket_assoc(cep, qp);
}" "$1"
}

# Writes DIRECTORY.cpio. It takes a moment, so it is made for each run and an edited init needs no cache reset.
make_initrd() { # DIRECTORY INIT
  mkdir -p "$1"/{bin,modules,host,changes,new}
  cp /bin/busybox "$1/bin"
  install -m 755 "$2" "$1/init"
  local order module
  modprobe -C /dev/null -d "$kernel" -S "$version" --show-depends -a virtio_pci 9p 9pnet_virtio overlay |
    awk '/^insmod/ { sub(/^insmod /, ""); if (!seen[$0]++) printf "%02d %s\n", n++, $0 }' |
    while read -r order module; do xz -dc "$module" > "$1/modules/$order.ko"; done
  (cd "$1" && find . | cpio --quiet -o -H newc) > "$1.cpio"
}
