# A toolchain file for Debian's cross compiler, whose programs run under qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
# The compiler's own C library lacks zlib and the converters of encodings, which two tests need. Debian's packages
# libc6:arm64 and zlib1g:arm64 have them.
if(NOT EXISTS /lib/ld-linux-aarch64.so.1)
  list(APPEND CMAKE_CROSSCOMPILING_EMULATOR -L /usr/aarch64-linux-gnu)
endif()
set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)
