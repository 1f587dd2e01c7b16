# Sourced by the scripts that run a test class. Builds the tests, and sets root and classes, their class path.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
# shellcheck source=scripts/tools.sh
. "$root/scripts/tools.sh"

find_jdk
if [[ -z ${NVMF4J_NO_BUILD:-} ]]; then
  require_maven
  (cd "$root" && mvn -B -q -Dstyle.color=never -pl interop-tests -am test-compile < /dev/null >&2) || die "the build failed"
fi

classes=$root/interop-tests/build/test-classes:$root/nvmf-rdma/build/test-classes:$root/nvmf-tcp/build/test-classes
for module in nvme-proto nvmf-core nvmf-rdma nvmf-tcp block-backends target initiator daemon cli; do
  classes+=:$root/$module/build/classes
done
classes+=":$root/interop-tests/build/tools/*"
