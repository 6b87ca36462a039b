# Runs a project's RDMA tests on GitHub's own runners, which have no RDMA hardware.
# Copy it to .github/workflows/. It expects Verbena as a git submodule in the folder verbena/.
name: RDMA tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  rdma:
    runs-on: ubuntu-latest
    container: debian:13
    timeout-minutes: 45
    steps:
      # Add what your project needs. rdmacm-utils has rping, which stands for your tests below.
      - name: Install packages
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git zstd rdmacm-utils

      - uses: actions/checkout@v4
        with:
          submodules: true

      - name: Install the packages that Verbena needs
        run: verbena/scripts/setup build lab

      - name: Name the caches
        id: keys
        run: |
          commit=$(git -c safe.directory='*' -C verbena rev-parse HEAD)
          echo "commit=$commit" >>"$GITHUB_OUTPUT"
          echo "week=$(date +%G-%V)" >>"$GITHUB_OUTPUT"

      - uses: actions/cache@v4
        id: program
        with:
          path: verbena/build/verbena
          key: verbena-debian13-${{ steps.keys.outputs.commit }}

      - name: Build Verbena
        if: steps.program.outputs.cache-hit != 'true'
        run: |
          cmake -S verbena -B verbena/build -G Ninja -DVERBENA_TESTS=OFF
          cmake --build verbena/build --target verbena --parallel "$(nproc)"

      # QEMU and the guests' kernel. Once a week, the lab fetches what Debian has updated.
      - uses: actions/cache@v4
        id: lab
        with:
          path: ~/.cache/verbena/lab
          key: verbena-lab-${{ steps.keys.outputs.commit }}-${{ steps.keys.outputs.week }}
          restore-keys: verbena-lab-

      - name: Set up the lab
        if: steps.lab.outputs.cache-hit != 'true'
        run: verbena/lab/run --model mlx5 --prepare --refresh

      # Build your project here, as usual: the guests run this container's files.

      - name: Test
        run: |
          # shellcheck disable=SC2016 # the guest expands it
          verbena/lab/run --model mlx5 --timeout 300 --share results --logs results/logs \
              'rping -s -C 100 -V' \
              'lab wait-port guest1 7174 &&
               rping -c -a guest1 -C 100 -V -v >results/client.log &&
               test "$(lab stats traffic.bytes_sent)" -gt 0'

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: rdma-results
          path: results
