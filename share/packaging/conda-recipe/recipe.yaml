# For rattler-build. It builds the checkout that it lies in.
package:
  name: memtrace
  version: 0.1.0

source:
  path: ../../..

build:
  number: 0
  skip: not linux64
  script:
    file: build.sh
    env:
      D3_HOME: ${{ env.get("D3_HOME", default="") }}
      # The script fetches headers, which behind a site's proxy needs that site's certificates.
      MAMBA_SSL_VERIFY: ${{ env.get("SSL_CERT_FILE", default="true") }}
  dynamic_linking:
    # What goes into the user's program must not lead it to this environment's libraries.
    binary_relocation: [bin/*, libexec/**]

requirements:
  build: [gxx_linux-64 12.4.*, sysroot_linux-64 2.17.*, cmake 3.*, make, pkg-config, patchelf, micromamba]
  host:
    - cli11 2.4.*
    - cppzmq
    - elfutils
    - fmt 9.1.*
    - hdf5 ==1.14.3 nompi*
    - liblzma-devel
    - libprotobuf 3.21.*
    - ncurses
    - nlohmann_json
    - opencl-headers
    - openmpi 5.0.*
    - spdlog 1.12.*
    - xxhash
    - zeromq
    - zlib
  ignore_run_exports:
    from_package: [openmpi, xxhash, liblzma-devel]  # no MPI is linked, so the user may bring any

tests:
  - requirements:
      run: [mpich, gcc_linux-64]
    files:
      source: [examples/halo_leak.c]
    script:
      - memtrace doctor --check
      - mpicc -g -O1 examples/halo_leak.c -o halo_leak
      - mpirun -n 3 memtrace -o job.h5 ./halo_leak 60
      - memtrace report job.h5 | grep 'exchange_halo  *halo_leak.c:22'
      - memtrace report job.h5 --html job.html

about:
  summary: An MPI-aware memory profiler
