# A toolchain file for Debian's cross compilers, with tests run under qemu-user. Set QREF_TRIPLET, as aarch64-linux-gnu,
# and QREF_SYSROOT, a folder that scripts/sysroot has filled.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES QREF_TRIPLET QREF_SYSROOT)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${QREF_TRIPLET})
set(CMAKE_C_COMPILER ${QREF_TRIPLET}-gcc)
set(CMAKE_CXX_COMPILER ${QREF_TRIPLET}-g++)

set(CMAKE_FIND_ROOT_PATH ${QREF_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind IN ITEMS LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

set(qref_libraries ${QREF_SYSROOT}/usr/lib/${QREF_TRIPLET}:${QREF_SYSROOT}/lib/${QREF_TRIPLET})
set(CMAKE_CXX_FLAGS_INIT
    "-Wno-psabi -isystem ${QREF_SYSROOT}/usr/include -isystem ${QREF_SYSROOT}/usr/include/${QREF_TRIPLET}")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,-rpath-link,${qref_libraries}")
set(CMAKE_CROSSCOMPILING_EMULATOR
    qemu-${CMAKE_SYSTEM_PROCESSOR} -L /usr/${QREF_TRIPLET} -E LD_LIBRARY_PATH=${qref_libraries})
